"""Reading the columns of any table Node, in the few forms that a model can use."""
