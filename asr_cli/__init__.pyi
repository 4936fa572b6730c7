from .decoding.ctcdecode import CTCBeamDecoder as CTCBeamDecoder
from .decoding.decoder import BeamDecoder as BeamDecoder
from .errors import AsrError as AsrError
from .keywords.index import KeywordIndex as KeywordIndex
from .keywords.indexing import index_audio as index_audio
from .recognition.recognizer import Recognizer as Recognizer
from .scoring.score import score as score
from .training.pipeline import train as train
