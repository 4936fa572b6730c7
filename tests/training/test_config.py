import pytest


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("[network]\nlayer = 3", "unknown key network.layer; choose from stride, opening, layers"),
        ("layers = 3", "unknown table layers"),
        ("[network]\nlayers = 3", "network.layers must be a list"),
        ("[[network.layers]]\nkind = 'gru'", "network.layers[0].kind must be one of 'lstm', 'rnn', 'dense', 'highway'"),
        ("[[network.layers]]\nkind = 'lstm'\nwidth = 3", "network.layers[0].width; choose from kind, cells"),
        ("[[network.layers]]\nkind = 'rnn'\nrepeat = 0", "network.layers[0].repeat must be from 1 to 32"),
        ("[network.opening]\ncontext = 3", "network.opening.kind must be one of 'convolutions', 'pooling', 'window'"),
        ("[units]\nkind = 'bpe'", "units.kind must be one of 'characters', 'subwords'"),
        ("[text]\nlowercase = 'no'", "text.lowercase must be true or false"),
        ("[[network.layers]]\nkind = 'lstm'\nrecurrent_projection = 192", "layers[0]: recurrent_projection must be"),
        ("[network\n", "line 1"),
    ],
)
def test_invalid_recipe_error_names_the_key(asr, corpus, tmp_path, toml, message):
    (tmp_path / "recipe.toml").write_text(toml)
    result = asr("train", corpus, "--out", tmp_path / "m", "--config", tmp_path / "recipe.toml")
    assert result.exit_code == 1
    assert "recipe.toml" in result.stderr
    assert message in result.stderr
