"""Small corpus files for tests."""

import json
from xml.sax.saxutils import escape

import numpy as np


def write_file(path, text="", encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def create_empty_files(directory, *names):
    """Reading a corpus opens no audio, so empty files stand in for it."""
    for name in names:
        write_file(directory / name)


def write_jsonl(path, rows):
    return write_file(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


def get_texts(corpus):
    assert not corpus.errors
    return {utterance.id: utterance.text for utterance in corpus.utterances}


def get_spans(corpus):
    assert not corpus.errors
    return [(item.offset, item.duration, item.speaker, item.text) for item in corpus.utterances]


def generate_ramp(seconds):
    """Audio whose every sample is a hundredth of its own time."""
    return (np.arange(round(seconds * 16_000)) / 1_600_000).astype(np.float32)


def write_eaf(path, tiers, media='MEDIA_URL="file:///gone/talk.wav"'):
    """`tiers` maps a tier's XML attributes to its annotations: (id, start ms, end ms, text) or (id, parent id, text).

    A time given as a string is a slot that was never aligned.
    """
    slots, body = {}, []
    for attributes, annotations in tiers.items():
        body.append(f'<TIER LINGUISTIC_TYPE_REF="lt" {attributes}>')
        for name, *position, text in annotations:
            if len(position) == 2:
                first, last = (slots.setdefault(time, f"ts{len(slots) + 1}") for time in position)
                tag, links = "ALIGNABLE_ANNOTATION", f'TIME_SLOT_REF1="{first}" TIME_SLOT_REF2="{last}"'
            else:
                tag, links = "REF_ANNOTATION", f'ANNOTATION_REF="{position[0]}"'
            value = f"<ANNOTATION_VALUE>{escape(text)}</ANNOTATION_VALUE>" if text else "<ANNOTATION_VALUE/>"
            body.append(f'<ANNOTATION><{tag} ANNOTATION_ID="{name}" {links}>{value}</{tag}></ANNOTATION>')
        body.append("</TIER>")
    order = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="{slot}"' + ("/>" if isinstance(time, str) else f' TIME_VALUE="{time}"/>')
        for time, slot in slots.items()
    )
    head = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<ANNOTATION_DOCUMENT VERSION="3.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
        'xsi:noNamespaceSchemaLocation="EAFv3.0.xsd">',
        f'<HEADER TIME_UNITS="milliseconds"><MEDIA_DESCRIPTOR MIME_TYPE="audio/x-wav" {media}/></HEADER>',
        f"<TIME_ORDER>{order}</TIME_ORDER>",
    ]
    return write_file(path, "\n".join([*head, *body, "</ANNOTATION_DOCUMENT>\n"]))


def write_two_speaker_eaf(path, a="alli puncha", b="imanalla"):
    """Timed IDs, with the text and a translation under each, for two speakers."""
    return write_eaf(
        path,
        {
            'TIER_ID="ref@A" PARTICIPANT="Ana"': [("a1", 0, 1000, "talk.001")],
            'TIER_ID="tx@A" PARENT_REF="ref@A"': [("a2", "a1", a)],
            'TIER_ID="ft@A" PARENT_REF="tx@A"': [("a3", "a2", "good morning")],
            'TIER_ID="ref@B"': [("a4", 800, 2500, "talk.002")],
            'TIER_ID="tx@B" PARENT_REF="ref@B"': [("a5", "a4", b)],
            'TIER_ID="ft@B" PARENT_REF="tx@B"': [("a6", "a5", "how are you")],
        },
    )
