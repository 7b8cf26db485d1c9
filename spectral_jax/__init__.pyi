from .api import describe as describe
from .api import fit as fit
from .api import marginals as marginals
from .api import parse as parse
from .api import sample as sample
from .api import score as score
from .api import surprisal as surprisal
from .api import tag as tag
from .corpus.exchange import dumps as dumps
from .corpus.exchange import from_nltk as from_nltk
from .corpus.exchange import from_spacy as from_spacy
from .corpus.exchange import loads as loads
from .corpus.exchange import to_nltk as to_nltk
from .corpus.files import read as read
from .corpus.files import stream as stream
from .corpus.files import write as write
from .errors import InputError as InputError
from .evaluation.analysis import analyse as analyse
from .evaluation.comparison import compare as compare
from .evaluation.protocols import evaluate as evaluate
from .models import Model as Model
from .plots.picture import draw as draw
from .progress import Note as Note
from .progress import Step as Step
from .sentence import Phrase as Phrase
from .sentence import Sentence as Sentence
from .storage import load as load
from .storage import save as save

__version__: str

def __getattr__(name: str) -> object: ...
