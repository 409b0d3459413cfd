package functions

// FromEnvironment is a function's cold start.
var FromEnvironment = fromEnvironment
