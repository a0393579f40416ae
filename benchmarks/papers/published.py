"""The figures that the papers print, as accuracy in percent."""

# Erdogan and Sen, "A Unifying Framework for Learning the Linear Combiners for Classifier
# Ensembles", Tables I and II: equal weights, least squares of types 1 to 3, hinge of types 1 to 3.
ERDOGAN_SEN = {
    "experts": {
        "opd": (96.7, 96.82, 98.44, 98.44, 97.49, 98.72, 98.60),
        "sat": (89.7, 88.95, 89.45, 90.20, 89.95, 90.90, 90.20),
        "seg": (80.4, 17.57, 73.04, 82.19, 82.19, 85.55, 81.33),
    },
    "kinds": {
        "opd": (95.1, 95.93, 94.65, 97.44, 97.21, 96.04, 96.82),
        "sat": (86.2, 83.65, 85.40, 91.70, 91.10, 91.15, 92.00),
        "seg": (91.7, 92.04, 91.52, 91.66, 92.19, 91.95, 92.38),
    },
}

# Wu, "Classifier Ensemble by Exploring Supplementary Ordering Information".
# Random forest, Voting, wVoting, LPBoost, EnsemSP.
WU_TABLE_4 = {
    "heart": (78.7, 78.4, 77.3, 76.3, 82.8),
    "mfeat1": (87.9, 73.7, 97.6, 98.5, 99.6),
    "mfeat2": (94.7, 95.3, 96.3, 97.9, 97.9),
    "mfeat3": (98.2, 98.5, 96.8, 99.9, 99.9),
    "mfeat4": (73.5, 58.3, 95.4, 99.0, 99.7),
    "biodeg": (87.7, 85.13, 89.26, 85.11, 87.4),
    "germannoise": (71.98, 75.51, 75.54, 76.6, 76.99),
    "hillvalleynoise": (52.01, 56.6, 56.48, 56.6, 56.88),
    "hillvalleynonoise": (51.31, 49.91, 51.85, 50.17, 53.94),
    "thyroidnoise": (94.6, 94.0, 95.9, 96.8, 96.8),
    "winered": (74.53, 76.93, 76.52, 75.53, 77.71),
    "yeast01": (63.1, 66.2, 66.2, 67.7, 68.6),
    "yeast23": (88.2, 91.6, 91.8, 91.7, 92.3),
    "splice": (85.14, 90.75, 93.28, 92.72, 92.85),
    "svmguide3": (88.92, 89.43, 90.07, 92.04, 93.2),
}
# EnsemSP-D, EnsemSP-C, EnsemSP.
WU_TABLE_5 = {
    "heart": (80.8, 81.6, 82.8),
    "mfeat1": (96.8, 98.9, 99.6),
    "mfeat2": (95.7, 97.2, 97.9),
    "mfeat3": (98.3, 99.9, 99.9),
    "mfeat4": (98.9, 99.4, 99.7),
    "biodeg": (85.02, 85.63, 87.4),
    "germannoise": (74.97, 74.75, 76.99),
    "hillvalleynoise": (53.93, 55.26, 56.88),
    "hillvalleynonoise": (52.41, 50.76, 53.94),
    "thyroidnoise": (96.5, 97.1, 96.8),
    "winered": (77.94, 76.28, 77.71),
    "yeast01": (67.5, 63.4, 68.6),
    "yeast23": (91.1, 91.7, 92.3),
    "splice": (90.87, 92.03, 92.85),
    "svmguide3": (91.08, 92.17, 93.2),
}
# As Table 4, with 30% of the training and validation labels flipped.
WU_TABLE_6 = {
    "heart": (60.3, 63.4, 62.6, 70.7, 76.2),
    "mfeat1": (57.7, 61.8, 65.1, 57.2, 84.3),
    "mfeat2": (84.5, 90.9, 91.8, 58.4, 79.9),
    "mfeat3": (87.6, 90.2, 89.6, 76.1, 85.1),
    "mfeat4": (69.9, 49.3, 57.2, 65.0, 82.7),
    "biodeg": (76.4, 75.26, 76.75, 78.25, 79.1),
    "germannoise": (66.13, 65.71, 66.24, 66.23, 68.52),
    "thyroidnoise": (86.1, 87.6, 90.6, 91.7, 91.7),
    "winered": (69.63, 70.16, 70.36, 68.46, 74.49),
    "yeast01": (59.1, 60.2, 62.5, 58.5, 64.1),
    "yeast23": (84.2, 83.1, 83.3, 81.2, 89.6),
    "splice": (69.34, 75.83, 76.8, 71.44, 78.56),
    "svmguide3": (82.87, 82.53, 83.14, 77.6, 83.37),
}
