"""Sample texts that several of the editor's test modules use."""

THREE_SENTENCES = "The cat sat on the mat. The dog lay by the door. A bird sang outside."
DANISH_SENTENCES = "Katten sad på måtten. Hunden lå ved døren. En fugl sang udenfor på taget."

LETTER = "Ida Novak (ida@example.org, +44 20 7946 0018) paid 40 euros on 2026-06-02."
REDACTED_LETTER = "[NAME] ([EMAIL], [PHONE]) paid 40 euros on 2026-06-02."

MENU_NOUNS = "file folder photo order invoice message account report draft review".split()
MENU_VERBS = "Open Save Delete Share Print Rename Copy Move Archive Export".split()
MENU_LABELS = [
    f"{verb} {determiner} {noun}"
    for verb in MENU_VERBS
    for noun in MENU_NOUNS
    for determiner in ("teh", "this", "your last", "every new")
]
BUTTON_TRANSLATIONS = {
    "Save": "Speichern",
    "Cancel": "Abbrechen",
    "Delete": "Löschen",
    "Open": "Öffnen",
    "Close": "Schließen",
    "Print": "Drucken",
    "Share": "Teilen",
    "Copy": "Kopieren",
    "Move": "Verschieben",
    "Search": "Suchen",
    "Help": "Hilfe",
    "Back": "Zurück",
}

PRODUCT_CSV = (
    "title,body\nA very fine steel cup,A very fine and cheap cup\nA very big oak desk,Oak desk\n"
)
