"""`Coding.transform`: from the rows of a request to the input of a model, with no store."""
