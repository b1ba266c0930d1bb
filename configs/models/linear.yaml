description: Linear or logistic regression, for samples of any shape
layers: [flatten, linear]
