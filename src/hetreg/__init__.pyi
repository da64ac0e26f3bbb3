from hetreg import metrics as metrics
from hetreg.inspection.evaluation import evaluate_model as evaluate_model
from hetreg.inspection.explanation import explain_predictions as explain_predictions
from hetreg.models.hetcqrnn.estimator import HetCQRNN as HetCQRNN
from hetreg.models.kernel.svqr import CSVQR as CSVQR
from hetreg.models.kernel.svqr import SVQR as SVQR
from hetreg.models.linear.averaged import AveragedQR as AveragedQR
from hetreg.models.linear.diagnostics import heteroscedasticity_tests as heteroscedasticity_tests
from hetreg.models.linear.least_squares import OLS as OLS
from hetreg.models.linear.least_squares import WLS as WLS
from hetreg.models.linear.local_cqr import LocalCQR as LocalCQR
from hetreg.models.linear.local_cqr import LocalQR as LocalQR
from hetreg.models.linear.quantile import CQR as CQR
from hetreg.models.linear.quantile import QR as QR
from hetreg.models.networks.cqrnn import CQRNN as CQRNN
from hetreg.models.networks.mcqrnn import MCQRNN as MCQRNN
from hetreg.models.networks.nn import NN as NN
from hetreg.models.networks.qrnn import QRNN as QRNN
from hetreg.models.semiparametric.additive import AdditiveCQR as AdditiveCQR
from hetreg.models.semiparametric.additive import AdditiveQR as AdditiveQR
from hetreg.models.semiparametric.single_index import SingleIndexCQR as SingleIndexCQR
from hetreg.models.semiparametric.varying_coefficient import (
    VaryingCoefficientCQR as VaryingCoefficientCQR,
)
from hetreg.report.effects import plot_effects as plot_effects
from hetreg.store import load as load
from hetreg.store import save as save
from hetreg.wrappers.bootstrap import Bootstrap as Bootstrap
from hetreg.wrappers.conformal import Conformal as Conformal
from hetreg.wrappers.pipeline import IntervalPipeline as IntervalPipeline

__version__: str
PUBLIC_MODULES: dict[str, str]
