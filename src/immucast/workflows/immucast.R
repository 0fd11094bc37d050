# immucast from R: source(reticulate::import("immucast")$R_SCRIPT) defines the list `immucast`.
#
# Tables are converted here because reticulate's own conversion may turn a missing label into "NA",
# a missing integer into -2147483648 and a missing logical into TRUE, and drops a matrix's names.
immucast <- local({
  module <- reticulate::import("immucast", convert = FALSE)
  pandas <- reticulate::import("pandas", convert = FALSE)
  numpy <- reticulate::import("numpy", convert = FALSE)
  as_r <- reticulate::py_to_r

  as_text <- function(values) {
    lapply(enc2utf8(as.character(values)), function(one) if (is.na(one)) NULL else one)
  }

  as_column <- function(values) {
    if (is.numeric(values)) as.list(as.double(values)) else as_text(values)
  }

  as_pandas <- function(table) {
    table <- as.data.frame(table, stringsAsFactors = FALSE)
    if (any(lengths(table) != nrow(table))) stop("A column is itself a table. Split it up.")
    numeric <- vapply(table, is.numeric, TRUE)
    # As bytes, because older versions of reticulate cannot pass a matrix to NumPy 2.
    bytes <- writeBin(as.double(unlist(table[numeric], use.names = FALSE)), raw())
    numbers <- numpy$frombuffer(bytes)$reshape(sum(numeric), nrow(table))$T
    numbers <- numpy$where(numpy$isnan(numbers), NaN, numbers) # R's NA is a NaN that signals.
    frame <- pandas$DataFrame(numbers, columns = as_text(names(table)[numeric]))
    for (at in which(!numeric)) frame$insert(at - 1L, names(table)[at], as_text(table[[at]]))
    rows <- attr(table, "row.names")
    frame$set_axis(if (is.character(rows)) as_text(rows) else as.list(rows), axis = 0L)
  }

  # Python counts in integers, and R writes 5 as a double.
  whole <- function(x) is.double(x) && length(x) == 1 && isTRUE(x == round(x) & abs(x) < 2^31)

  as_argument <- function(x) {
    if (is.null(x) || inherits(x, "python.builtin.object")) return(x)
    if (inherits(x, "Surv")) stop("Give the time as the outcome, and the status as `event`.")
    if (is.data.frame(x) || is.matrix(x)) return(as_pandas(x))
    if (is.list(x)) return(lapply(x, as_argument))
    if (!is.null(names(x))) return(pandas$Series(as_column(x), index = as_text(names(x))))
    if (whole(x)) return(as.integer(x))
    if (length(x) > 1) as_column(x) else x
  }

  as_data_frame <- function(frame) {
    headers <- unlist(as_r(frame$columns$tolist()))
    columns <- lapply(headers, function(name) {
      column <- frame$get(name)
      kind <- as_r(column$dtype$kind)
      gaps <- as.logical(unlist(as_r(column$isna()$tolist())))
      if (kind %in% c("f", "i", "u", "b")) {
        values <- as.double(unlist(as_r(column$astype("float")$tolist())))
      } else {
        values <- as.character(unlist(as_r(column$astype("str")$fillna("")$tolist())))
      }
      values[gaps] <- NA
      if (kind == "b") as.logical(values) else values
    })
    data.frame(stats::setNames(columns, headers), check.names = FALSE, stringsAsFactors = FALSE)
  }

  workflow <- function(name) {
    function(...) do.call(module[[name]], lapply(list(...), as_argument))
  }

  tables <- function(result) {
    found <- reticulate::py_get_attr(result, "tables")
    keys <- unlist(as_r(reticulate::import_builtins(convert = FALSE)$list(found)))
    lapply(stats::setNames(nm = keys), function(key) {
      as_data_frame(reticulate::py_get_item(found, key))
    })
  }

  names <- c("check", "fit", "predict", "compare", "screen", "robustness", "load")
  c(lapply(stats::setNames(nm = names), workflow), tables = tables)
})
