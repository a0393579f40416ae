import pytest

from stackweights.prior import recognise_algorithm
from stackweights.prior.algorithms import ALIASES, canonical_name

WRITTEN = {
    "random_forest": "RandomForestClassifier randomforestclassifier rf RF_2 ranger classif.ranger "
    "RandomForestGini_BAG_L1 DRF_1_AutoML oof_rf rf_100_trees",
    "lightgbm": "lgbm_v2 LGBMClassifier LightGBMXT_BAG_L2 lgb3 lgbm_lr0.01 1_Default_LightGBM",
    "xgboost": "XGBoost_BAG_L1 XGBClassifier XGBRegressor xgb-deep xgbTree",
    "catboost": "CatBoostClassifier cat_v1 model_cb",
    "svm_rbf": "SVC SVR svm svmRadial",
    "svm_linear": "LinearSVC svmLinear SVC(kernel='linear')",
    "logistic_regression": "LogisticRegression LogisticRegressionCV lr glmnet log_reg lr_lasso",
    "knn": "KNeighborsClassifier k-NN KNeighborsUnif knn5",
    "mlp": "MLPClassifier NeuralNetTorch nnet",
    "extra_trees": "ExtraTreesClassifier ExtraTreesEntr extra",
    "gradient_boosting": "HistGradientBoostingClassifier GBM_grid_1",
    "decision_tree": "DecisionTreeClassifier rpart tree C4.5",
    "naive_bayes": "GaussianNB",
    "tabpfn": "TabPFNClassifier tabpfn TabPFNv2 TabPFN_v2_seed1",
    "tabm": "TabM tabm_mini",
    "realmlp": "RealMLP RealMLP_TD_Classifier realmlp_r12_BAG_L1",
    "tabnet": "TabNetRegressor tabnet",
    "linear_regression": "LinearRegression ols",
    "lasso": "LassoCV",
    "elastic_net": "ElasticNet enet",
    None: "model_0 resnet_lr_0.1 bert_cat IsolationForest rf_xgb_blend svm_poly surf é classifier "
    "LogitBoost NBTree bert_extra",
}


@pytest.mark.parametrize("algorithm", WRITTEN)
def test_names_as_people_write_them(algorithm):
    names = WRITTEN[algorithm].split()
    assert {name: recognise_algorithm(name) for name in names} == dict.fromkeys(names, algorithm)


def test_every_listed_alias_means_its_algorithm():
    for algorithm, aliases in ALIASES.items():
        for alias in (algorithm, *aliases):
            assert canonical_name(alias) == recognise_algorithm(alias) == algorithm


def test_a_variant_is_no_alias():
    assert canonical_name("lgbm_v2") == "lgbm_v2"
