"""The translation of Flutter's ARB files."""

import json

from tests.support.editing import FunctionModel, create_paragraph_responder, run_edit_job


async def test_description_is_context_and_translation_sets_locale():
    arb = {"@@locale": "en", "open": "Open", "@open": {"description": "A verb"}, "@id": "Close"}
    model = FunctionModel(create_paragraph_responder({"Open": "Abrir", "Close": "Fechar"}))
    result = await run_edit_job(json.dumps(arb), "json", model, ["translate:pt-BR"])

    assert json.loads(result.text) == arb | {"@@locale": "pt_BR", "open": "Abrir", "@id": "Fechar"}
    assert model.passages == ["1. Open\n\n2. Close"]
    assert "'Open': 'A verb'" in model.calls[0].prompt
