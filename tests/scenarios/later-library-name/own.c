double trunc(double value) { return value > 1 ? 1 : value; }
