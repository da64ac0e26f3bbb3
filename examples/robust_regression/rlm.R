fit_model <- function(x, y) MASS::rlm(y ~ ., data = x, psi = MASS::psi.bisquare, maxit = 200)

predict_model <- function(model, x) predict(model, x)

coefficient_table <- function(model, level) {
  table <- coef(summary(model))
  cbind(estimate = table[, "Value"], std_error = table[, "Std. Error"])
}
