from asr_cli.lattice.confusion_network import build_confusion_networks
from asr_cli.transcript import Word


def build_text_networks(*utterances):
    words = [[[Word(text, 0, 0, 1) for text in system.split()] for system in systems] for systems in utterances]
    networks = build_confusion_networks(words)
    return [[" ".join(word.text if word else "-" for word in slot) for slot in network] for network in networks]


def test_substitution_deletion_and_insertion_get_slots():
    networks = build_text_networks(["a b c", "A x c d", "a c d"], ["", "e", ""], ["", "", ""])
    assert networks == [["a A a", "b x -", "c c c", "d - d"], ["e - -"], []]


def test_word_replaces_null_arc_instead_of_opening_a_slot():
    assert build_text_networks(["a b c", "a c", "a x c"]) == [["a a a", "b - x", "c c c"]]


def test_empty_batch_gives_no_networks():
    assert build_confusion_networks([]) == []
