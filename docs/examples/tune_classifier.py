"""Tune a support vector classifier over log-scaled, whole and categorical variables.

It needs scikit-learn. An argument sets the budget.
"""

import sys

from sklearn.datasets import load_wine
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import diffolve


def accuracy(params, features, labels):
    model = make_pipeline(
        StandardScaler(),
        SelectKBest(k=params["features"]),
        SVC(C=params["C"], gamma=params["gamma"], kernel=params["kernel"]),
    )
    return cross_val_score(model, features, labels, cv=5).mean()


result = diffolve.maximize(
    accuracy,
    {
        "C": diffolve.Real(1e-2, 1e3, log=True),
        "gamma": diffolve.Real(1e-4, 10, log=True),
        "features": diffolve.Integer(1, 13),
        "kernel": diffolve.Choice(["linear", "rbf", "sigmoid"]),
    },
    args=load_wine(return_X_y=True),
    config={"population": 12},
    budget=int(sys.argv[1]) if len(sys.argv) > 1 else 300,
    seed=1,
)
# The best of many scores is an optimistic one: judge the model on data that the search never saw.
print(result)
