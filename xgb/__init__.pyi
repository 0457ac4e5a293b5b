from .deployment import deal as deal
from .deployment import predict as predict
from .deployment import train as train
from .estimators.classifier import SecureXGBClassifier as SecureXGBClassifier
from .estimators.regressor import SecureXGBRegressor as SecureXGBRegressor
from .parameters import Parameters as Parameters
from .read_options import ReadOptions as ReadOptions
