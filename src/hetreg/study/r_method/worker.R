# Serve the requests of worker.py. Needs base R alone.
# Usage: Rscript worker.R REQUEST_PIPE RESPONSE_PIPE METHOD_FILE
#
# The method's file is sourced into the global environment. This code does not search there, so the
# method can neither mask nor remove a name that it uses.
local(envir = new.env(parent = baseenv()), {
  command_line <- commandArgs(trailingOnly = TRUE)
  open_pipe <- file # not traced
  models <- new.env()
  read_paths <- character()
  FILE_FUNCTIONS <- c("file", "gzfile", "bzfile", "xzfile")

  # source, readRDS, load, scan and read.csv all open their file through one of FILE_FUNCTIONS.
  trace_file_reads <- function() {
    record_path <- function(path, mode) {
      if (is.character(path) && length(path) == 1 && nzchar(path) && !grepl("^[wa]", mode)) {
        path <- path.expand(path)
        if (!startsWith(path, "/")) path <- file.path(getwd(), path)
        if (!any(startsWith(path, paste0(c(R.home(), .libPaths(), tempdir()), "/")))) {
          read_paths <<- union(read_paths, path)
        }
      }
    }
    for (name in FILE_FUNCTIONS) {
      traced <- get(name, baseenv())
      body(traced) <- bquote({
        .(record_path)(description, open)
        .(body(traced))
      })
      unlockBinding(name, baseenv())
      assign(name, traced, baseenv())
      lockBinding(name, baseenv())
    }
  }

  # Arguments are passed as variables, or else match.call() would deparse the data into the model.
  # They are matched by position, and `arguments` by name.
  call_function <- function(name, variables, arguments) {
    symbols <- lapply(c(names(variables), names(arguments)), as.name)
    names(symbols) <- c(character(length(variables)), names(arguments))
    expression <- as.call(c(as.name(name), symbols))
    variables <- c(variables, arguments)
    eval(expression, variables, globalenv())
  }

  convert_to_text <- function(values) enc2utf8(as.character(values))

  # Returns the values by column, the dimensions, the row names and the column names.
  encode_table <- function(value, name, keeps_names) {
    if (is.data.frame(value)) value <- as.matrix(value)
    if (!is.numeric(value) && !is.logical(value)) {
      stop(name, " must return numbers; got ", paste(unique(c(class(value)[1], typeof(value))),
        collapse = " of "
      ), call. = FALSE)
    }
    is_matrix <- length(dim(value)) > 1
    list(
      as.double(unname(value)),
      as.double(if (is_matrix) dim(value) else length(value)),
      # predict() names each row, and sending those names would cost more than the values.
      convert_to_text(if (keeps_names) if (is_matrix) rownames(value) else names(value)),
      convert_to_text(if (is_matrix) colnames(value))
    )
  }

  handlers <- list(
    # Returns the names that the file defines, and the parameters of each.
    load = function(request) {
      trace_file_reads()
      source(command_line[3], encoding = "UTF-8")
      functions <- Filter(is.function, as.list(globalenv()))
      # R would compile each on its second call, which would count in the time of that fit.
      list2env(lapply(functions, compiler::cmpfun), globalenv())
      parameters <- lapply(functions, function(f) convert_to_text(names(formals(args(f)))))
      list(convert_to_text(names(functions)), unname(parameters))
    },
    versions = function(request) {
      packages <- sort(setdiff(loadedNamespaces(), "base"))
      packages <- Filter(function(name) {
        !identical(utils::packageDescription(name, fields = "Priority"), "base")
      }, packages)
      list(
        c("R", sprintf("r-%s", packages)),
        convert_to_text(c(format(getRversion()), vapply(packages, getNamespaceVersion, "")))
      )
    },
    fit = function(request) {
      variables <- request[c("x", "y")]
      arguments <- request$arguments
      arguments$weights <- request$weights
      assign(request$model_id, call_function("fit_model", variables, arguments), models)
      list()
    },
    call = function(request) {
      model <- if (!is.null(request$model_id)) list(model = get(request$model_id, models))
      value <- call_function(request$name, c(model, request$variables), request$arguments)
      encode_table(value, request$name, isTRUE(request$keeps_names))
    }
  )

  classify_error <- function(error) {
    caller <- deparse(conditionCall(error)[[1]])[1]
    allocation_message <- gettext("cannot allocate vector of size %0.1f Gb", domain = "R")
    if (inherits(error, "packageNotFoundError")) {
      "package"
    } else if (caller %in% FILE_FUNCTIONS) {
      "file"
    } else if (isTRUE(startsWith(conditionMessage(error), sub("%.*", "", allocation_message)))) {
      "memory"
    } else {
      "method"
    }
  }

  format_condition <- function(condition) {
    call <- conditionCall(condition)
    caller <- if (is.call(call)) deparse(call[[1]])[1]
    prefix <- if (length(caller) && caller != "eval") paste0("in ", caller, "(): ")
    convert_to_text(trimws(paste0(prefix, paste(conditionMessage(condition), collapse = " "))))
  }

  handle_request <- function(request) {
    if (length(request$released_ids)) rm(list = request$released_ids, envir = models)
    read_paths <<- character()
    warning_messages <- failure <- character()
    value <- tryCatch(
      withCallingHandlers(
        {
          set.seed(request$seed)
          handlers[[request$action]](request)
        },
        warning = function(condition) {
          if (getOption("warn") < 2) { # otherwise R converts it to an error
            warning_messages <<- union(warning_messages, format_condition(condition))
            tryInvokeRestart("muffleWarning")
          }
        }
      ),
      error = function(condition) {
        failure <<- c(classify_error(condition), format_condition(condition))
        list()
      }
    )
    cpu_seconds <- sum(proc.time()[-3]) # includes the child processes that have exited
    list(value, failure, warning_messages, convert_to_text(read_paths), cpu_seconds)
  }

  # Returns a function that gives the connection, and reopens it after closeAllConnections().
  create_pipe_getter <- function(path, mode) {
    connection <- NULL
    function() {
      # R reuses the number of a closed connection, but not its conn_id.
      is_open <- any(getAllConnections() == connection) &&
        identical(attr(getConnection(connection), "conn_id"), attr(connection, "conn_id"))
      if (!is_open) connection <<- open_pipe(path, mode, raw = TRUE)
      connection
    }
  }
  get_request_pipe <- create_pipe_getter(command_line[1], "rb")
  get_response_pipe <- create_pipe_getter(command_line[2], "wb")

  read_request <- function() {
    connection <- get_request_pipe()
    if (length(readBin(connection, "raw"))) unserialize(connection) # after a leading byte, or EOF
  }

  write_response <- function(response) {
    bytes <- serialize(response, NULL, xdr = FALSE, version = 2)
    connection <- get_response_pipe()
    writeBin(c(writeBin(as.double(length(bytes)), raw()), bytes), connection)
    flush(connection)
  }

  while (!is.null(request <- read_request())) write_response(handle_request(request))
})
