from . import evaluation as evaluation
from .algebra import Algebra as Algebra
from .backbones.backbone import Backbone as Backbone
from .classifier import Classifier as Classifier
from .errors import VisualgebraError as VisualgebraError
from .evaluation.estimator import QueryClassifier as QueryClassifier
from .index.index import Index as Index
from .labels.labels import Labels as Labels
from .language.expression import Attribute as Attribute, Concept as Concept, Expression as Expression
from .language.expression import at_least as at_least, at_most as at_most, exactly as exactly
from .language.parsing import parse as parse
from .logic.measures import complexity as complexity
from .logic.normal_forms import simplify as simplify, to_cnf as to_cnf, to_dnf as to_dnf
from .logic.sat import counterexample as counterexample, equivalent as equivalent
from .logic.sat import implies as implies, satisfiable as satisfiable
from .models.settings import Composer as Composer, Operators as Operators
from .results import Results as Results

__version__: str
