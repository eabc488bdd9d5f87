import inspect

from visualgebra.export.precise import TRANSLATIONS


def test_each_translation_names_its_parameters_as_aten_does():
    """Otherwise torch 2.8 to 2.10 use their own, in which logsigmoid(-20) is minus infinity."""
    for operator, function in TRANSLATIONS.items():
        assert list(inspect.signature(function).parameters) == [each.name for each in operator._schema.arguments]
