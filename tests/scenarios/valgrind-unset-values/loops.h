struct record {
  float least, last;
  int where;
};

void find_least(int n, const float *x, struct record *record);
float last_of(int n, float *x);
long length(const char *text), above(const double *x, long limit), back_to(const short *a, long from);
long mismatch(const int *a, const int *b, long limit);
