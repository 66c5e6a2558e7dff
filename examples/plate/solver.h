void relax(int n, int sweeps, double heat[n][n], double next[n][n]);
double mean_square(int n, double heat[n][n]);
