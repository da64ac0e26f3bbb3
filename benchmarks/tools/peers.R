# Rscript peers.R METHOD INPUT OUTPUT ROWS COLUMNS MIN_TOTAL_SECONDS TIMEOUT [HYPERPARAMETER ...]
# Writes the seconds, the megabytes and the fitted parameters to OUTPUT, as doubles.
arguments <- commandArgs(trailingOnly = TRUE)
method <- strsplit(arguments[1], " ")[[1]]
numbers <- as.numeric(arguments[-(1:3)])
n <- numbers[1]
hyperparameters <- numbers[-(1:4)]
data <- matrix(readBin(arguments[2], "double", n * (numbers[2] + 1)), n)
y <- data[, 1]
X <- data[, -1, drop = FALSE]
suppressMessages(library(method[1], character.only = TRUE))
set.seed(0)

build_network_fit <- function(hidden, n_starts) {
  function() {
    fits <- lapply(seq_len(n_starts), function(start) {
      nnet(X, y, size = hidden, linout = TRUE, maxit = 900, MaxNWts = 1e5, trace = FALSE)
    })
    fits[[which.min(sapply(fits, `[[`, "value"))]]$wts
  }
}

build_median_fit <- function(solver) {
  design <- cbind(1, X)
  fit <- get(paste0("rq.fit.", solver))
  function() fit(design, y, tau = 0.5)$coefficients
}

# The levels enter through the right-hand side of the dual. Stacking is not timed.
build_composite_fit <- function(solver, n_levels) {
  level <- rep(seq_len(n_levels), each = n)
  design <- cbind(diag(n_levels)[level, ], X[rep(seq_len(n), n_levels), ])
  rhs <- colSums(design * (1 - level / (n_levels + 1)))
  if (solver == "sfn") design <- SparseM::as.matrix.csr(design)
  response <- rep(y, n_levels)
  fit <- get(paste0("rq.fit.", solver))
  function() fit(design, response, rhs = rhs)$coefficients
}

fit_model <- if (method[1] == "nnet") {
  build_network_fit(hyperparameters[1], hyperparameters[2])
} else if (length(hyperparameters) == 0) {
  build_median_fit(method[2])
} else {
  build_composite_fit(method[2], hyperparameters[1])
}

get_cpu_seconds <- function() sum(proc.time()[1:2])

read_peak_megabytes <- function() {
  line <- grep("VmHWM", readLines("/proc/self/status"), value = TRUE)
  as.numeric(gsub("\\D", "", line)) / 1024
}

# R's own time limit cannot interrupt compiled code.
deadline <- ceiling(get_cpu_seconds() + numbers[4])
system2("prlimit", c("--pid", Sys.getpid(), "--core=0", paste0("--cpu=", deadline, ":")))
invisible(gc())
cat("5", file = "/proc/self/clear_refs")
initial_megabytes <- read_peak_megabytes()
start <- get_cpu_seconds()
parameters <- suppressWarnings(fit_model())
seconds <- get_cpu_seconds() - start
megabytes <- read_peak_megabytes() - initial_megabytes

# The CPU clock has millisecond resolution, so short runs are timed in batches.
if (seconds < 1) {
  batch_size <- ceiling(0.02 / max(seconds, 0.0005))
  seconds <- Inf
  while (is.infinite(seconds) || get_cpu_seconds() - start < numbers[3]) {
    batch_start <- get_cpu_seconds()
    for (repetition in seq_len(batch_size)) {
      set.seed(0)
      suppressWarnings(fit_model())
    }
    seconds <- min(seconds, (get_cpu_seconds() - batch_start) / batch_size)
  }
}
writeBin(c(seconds, megabytes, as.numeric(parameters)), arguments[3])
