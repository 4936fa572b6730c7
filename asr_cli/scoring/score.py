"""`score`: the error rates of hypotheses against references."""

from collections.abc import Iterable

from asr_cli.corpus.utterance import CorpusOptions
from asr_cli.scoring.aligner import align_pairs
from asr_cli.scoring.config import Normalizer, ScoringConfig, get_default_normalizer
from asr_cli.scoring.pairing import pair_transcripts
from asr_cli.scoring.pronunciation import LexiconSource, Pronunciations
from asr_cli.scoring.result import Score
from asr_cli.scoring.sources import TranscriptSource, load_sources
from asr_cli.text.orthography import learn_text_rules
from asr_cli.text.rules import UNSPACED_SCRIPT, VERBATIM, TextRules, is_unspaced


def score(
    references: TranscriptSource,
    hypotheses: TranscriptSource,
    *,
    costs: str = "unit",
    rules: Normalizer | None = None,
    learn_rules: bool | None = None,
    unit: str | None = None,
    phones: Iterable[str] = (),
    lexicon: LexiconSource | None = None,
    optional_words: bool = False,
    fragments: bool = False,
    delete_hyphens: bool = False,
    skip_missing: bool = False,
    reference_layout: str | None = None,
    hypothesis_layout: str | None = None,
    reference_column: str | None = None,
    hypothesis_column: str | None = None,
    corpus_options: CorpusOptions | None = None,
) -> Score:
    """Align each hypothesis with its reference, and sum the errors over all utterances.

    Args:
        references, hypotheses: The path of a corpus or transcript file, a list of `Path` objects, a mapping of ID to
            text, a list of sentences, or one sentence. A string that is or looks like a file name is a path.
        costs: ``"unit"`` for the Levenshtein distance, as in jiwer, or ``"sclite"`` for sclite's counts.
        rules: The text normaliser for references and hypotheses. The default is `TextRules()`, or sclite's case
            folding with its costs. `asr_cli.text.rules.VERBATIM` disables normalisation.
        learn_rules: Extend `TextRules` by the references' orthography: the marks that are letters, and Turkic case.
            The default is to do so unless `rules` is given.
        unit: ``"word"``, ``"char"``, ``"mixed"``, ``"phone"`` or ``"ipa"``. The default is words, or, at unit costs,
            characters for a script that is written without spaces.
        phones: The phone set, for splitting words by longest match. Without it, phones are separated by spaces.
        lexicon: A pronunciation lexicon, as a path or a mapping of word to pronunciations, that converts word
            transcripts to phones.
        optional_words: Count a deleted ``(uh)`` as correct, like sclite's ``-D``.
        fragments: Let ``fi-`` match ``fish``, like sclite's ``-F``.
        delete_hyphens: Remove hyphens from words, like the ``DH`` of sclite's ``-c``.
        skip_missing: Skip references that have no hypothesis, instead of counting their words as deletions.
        reference_layout, hypothesis_layout: One of `asr_cli.scoring.loading.LAYOUTS`, for an ambiguous file.
        reference_column, hypothesis_column: The table column or JSON key that has the text, for an ambiguous file.
        corpus_options: How corpora are read, such as which ELAN or TextGrid tiers hold the transcript.
    """
    layouts, columns = (reference_layout, hypothesis_layout), (reference_column, hypothesis_column)
    pairing = pair_transcripts(*load_sources(references, hypotheses, layouts, columns, corpus_options), skip_missing)
    reference_texts = [reference.text for reference, _ in pairing.pairs]
    unspaced = is_unspaced(reference_texts) or (
        any(map(UNSPACED_SCRIPT.search, reference_texts[:100]))
        and is_unspaced([hypothesis.text for _, hypothesis in pairing.pairs])
    )
    phones, has_lexicon = tuple(filter(None, map(VERBATIM, phones))), lexicon is not None
    unit = unit or ("phone" if phones or has_lexicon else "char" if unspaced and costs == "unit" else "word")
    normalizer = rules or get_default_normalizer(costs, unit, has_lexicon)
    if isinstance(normalizer, TextRules) and (rules is None if learn_rules is None else learn_rules):
        normalizer = learn_text_rules(reference_texts, normalizer)
    pronunciations = None if lexicon is None else Pronunciations.from_lexicon(lexicon, normalizer)
    config = ScoringConfig(costs, normalizer, unit, phones, optional_words, fragments, delete_hyphens, pronunciations)
    return Score(config, pairing, align_pairs(pairing.pairs, config), unspaced)
