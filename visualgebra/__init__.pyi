from . import evaluation as evaluation
from .algebra import Algebra as Algebra
from .backbones.backbone import Backbone as Backbone
from .classifier import Classifier as Classifier
from .errors import BackboneError as BackboneError, DataError as DataError, LimitError as LimitError
from .errors import QueryError as QueryError, VisualgebraError as VisualgebraError
from .search.audit.estimate import Estimate as Estimate
from .evaluation.estimator import QueryClassifier as QueryClassifier
from .index.index import Index as Index
from .labels.detections import Detections as Detections
from .labels.labels import Labels as Labels
from .language.builders import Attribute as Attribute
from .language.builders import at_least as at_least, at_most as at_most, exactly as exactly
from .language.builders import Field as Field, Number as Number, Relation as Relation
from .language.expression import And as And, Concept as Concept, Constant as Constant, Count as Count
from .language.expression import Expression as Expression, Not as Not, Or as Or, Phrase as Phrase, Xor as Xor
from .language.expression import Atom as Atom
from .language.conditions import Conditioned as Conditioned, Either as Either, Measure as Measure, Partner as Partner
from .language.counts import Quantity as Quantity
from .language.descriptions import Description as Description
from .language.facts import Comparison as Comparison, Like as Like
from .language.relations import Placement as Placement
from .language.parsing import parse as parse
from .english.reading import Reading as Reading, read_query as read_query
from .logic.measures import complexity as complexity
from .logic.normal_forms import to_cnf as to_cnf, to_dnf as to_dnf
from .logic.rules import Rules as Rules
from .logic.simplification import simplify as simplify
from .logic.sympy_bridge import from_sympy as from_sympy
from .logic.sat import counterexample as counterexample, equivalent as equivalent
from .logic.sat import implies as implies, satisfiable as satisfiable
from .scorers.settings import Composer as Composer, Operators as Operators
from .search.results import Results as Results

__version__: str
from .search.explanation import Explanation as Explanation
from .evaluation.held_out import Evaluation as Evaluation
