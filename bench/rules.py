"""Measures the rate at which a real model's results satisfy a rule, and the number of calls.

python deploy/with_model.py python -m bench.rules
"""

import asyncio
import re

from bench.harness import wait_for_result
from bench.report import print_cells, print_header
from redraft.cli.connection import open_client
from redraft.config.settings import WorkerSettings

# Model-written product texts.
LISTINGS = [
    "This cheap steel bottle keeps your drinks cold all day, and it fits in any cup holder.",
    "Our amazing desk lamp has three levels of brightness and folds flat for easy storage.",
    "A cheap and cheerful cotton apron with two deep pockets and a strap that you can adjust.",
    "Carry all your things in this amazing backpack, which has a padded sleeve for a laptop.",
    "These cheap wool socks are warm, soft and thick enough for long walks in the winter.",
    "The amazing oak chopping board is kind to knives and has a groove that catches juice.",
    "This cheap phone stand tilts to any angle and stays put on smooth desks and tables.",
    "An amazing rain jacket that packs into its own pocket and weighs less than an apple.",
]
# Each term has an English synonym and a French translation, and is in the listing of that index.
TERMS = {
    "bottle": ("flask", "gourde"),
    "lamp": ("light", "luminaire"),
    "apron": ("pinafore", "tablier"),
    "backpack": ("rucksack", "cartable"),
    "socks": ("stockings", "bas"),
    "board": ("block", "billot"),
    "stand": ("dock", "socle"),
    "jacket": ("coat", "blouson"),
}
ENGLISH_GLOSSARY = {term: synonym for term, (synonym, _) in TERMS.items()}
FRENCH_GLOSSARY = {term: translation for term, (_, translation) in TERMS.items()}
# Each value is a step and its rules.
CASES = {
    "`shorten` to 60 characters": ("shorten", {"max_chars": 60}),
    "`shorten` to 10 words": ("shorten", {"max_words": 10}),
    "`proofread` without two banned words": ("proofread", {"banned": ["cheap", "amazing"]}),
    "`proofread` with a glossary": ("proofread", {"glossary": ENGLISH_GLOSSARY}),
    "`translate:French` with a glossary": ("translate:fr", {"glossary": FRENCH_GLOSSARY}),
}


def _satisfies_rules(text, rules, listing_index):
    """Check `text` independently of redraft's own implementation of `rules`."""
    match rules:
        case {"max_chars": max_chars}:
            return len(text) <= max_chars
        case {"max_words": max_words}:
            return len(text.split()) <= max_words
        case {"banned": banned_words}:
            return not re.search(rf"(?i)\b({'|'.join(banned_words)})\b", text)
    return list(rules["glossary"].values())[listing_index] in text.lower()


def _count_compliant_results(results, rules):
    return sum(
        bool(result.text) and _satisfies_rules(result.text, rules, index)
        for index, result in enumerate(results)
    )


async def _edit_listings(client, step, rules):
    return [
        await wait_for_result(await client.fold(text, [step], rules=rules)) for text in LISTINGS
    ]


async def main():
    print_header(
        f"of {len(LISTINGS)} texts",
        "keep it without the rule",
        "done and keep it",
        "done but break it",
        "failed",
        "calls",
    )
    async with open_client(WorkerSettings()) as client:
        for label, (step, rules) in CASES.items():
            baseline_results = await _edit_listings(client, step, None)
            results = await _edit_listings(client, step, rules)
            compliant_count = _count_compliant_results(results, rules)
            failed_count = sum(result.status != "done" for result in results)
            print_cells(
                label,
                _count_compliant_results(baseline_results, rules),
                compliant_count,
                len(results) - compliant_count - failed_count,
                failed_count,
                sum(result.usage.calls for result in results),
            )


if __name__ == "__main__":
    asyncio.run(main())
