from .estimators.classifier import SecureXGBClassifier as SecureXGBClassifier
from .estimators.regressor import SecureXGBRegressor as SecureXGBRegressor
from .parameters import Parameters as Parameters
