fit_model <- function(x, y) quantreg::rq(y ~ ., tau = 0.5, data = x)

predict_model <- function(model, x) predict(model, x)

get_target_taus <- function() 0.5

coefficient_table <- function(model, level) {
  table <- coef(summary(model, se = "nid"))
  cbind(estimate = table[, "Value"], std_error = table[, "Std. Error"])
}
