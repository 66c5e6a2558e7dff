/* Tasks, and what puts them in order. */
struct node {
  struct node *next, *left, *right;
  int value;
};
int sum, cells[64];

int size(struct node *tree) {
  int left, right;
  if (!tree)
    return 0;
#pragma omp task shared(left)
  left = size(tree->left);
#pragma omp task shared(right)
  right = size(tree->right);
#pragma omp taskwait
  return left + right + 1;
}

int size_without_wait(struct node *tree) {
  int left;
  if (!tree)
    return 0;
#pragma omp task shared(left) // race on left: `taskwait`
  left = size_without_wait(tree->left);
  return left + 1;
}

void each_node(struct node *list) {
#pragma omp parallel
#pragma omp single
  for (struct node *node = list; node; node = node->next) {
#pragma omp task
    node->value++;
  }
}

void shared_cursor(struct node *list) {
#pragma omp parallel
#pragma omp single
  while (list) {
#pragma omp task // race on list: reads list
    list->value++;
    list = list->next;
  }
}

void each_cell(void) {
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 64; i++) {
#pragma omp task
    cells[i] = i;
#pragma omp task // race on sum: updates sum
    sum += i;
  }
}

void chains(void) {
  int x, y, z;
#pragma omp parallel
#pragma omp single
  {
#pragma omp task depend(out : x)
    x = 1;
#pragma omp task depend(in : x) depend(out : y)
    y = x;
#pragma omp task depend(in : y)
    x = z = y;
    for (int i = 1; i < 64; i++) {
#pragma omp task depend(in : cells[i - 1]) depend(out : cells[i])
      cells[i] = cells[i - 1];
    }
  }
}

void both_only_read_it(void) {
  int x = 0;
#pragma omp parallel
#pragma omp single
  {
#pragma omp task depend(in : x) // race on x: `depend`
    x++;
#pragma omp task depend(in : x)
    sum = x;
  }
}

void grandchildren(void) {
#pragma omp parallel
#pragma omp single
  {
#pragma omp taskgroup
    {
#pragma omp task
      {
#pragma omp task
        cells[0] = 1;
      }
    }
#pragma omp task
    {
#pragma omp task // race on cells: cells[1]
      cells[1] = 1;
    }
#pragma omp taskwait
    sum = cells[0] + cells[1];
  }
}

void one_way_or_the_other(int is_large) {
#pragma omp parallel
#pragma omp single
  {
    if (is_large) {
#pragma omp task
      sum = 1;
#pragma omp taskwait
    } else {
      sum = 2;
    }
#pragma omp task if (0)
    sum++;
    sum++;
  }
}

void loops_of_tasks(void) {
#pragma omp parallel
#pragma omp single
  {
#pragma omp taskloop reduction(+ : sum)
    for (int i = 0; i < 64; i++)
      sum += cells[i] = i;
#pragma omp taskloop nogroup
    for (int i = 0; i < 64; i++) // race on cells: cells[5]
      cells[i]++;
    sum = cells[5];
  }
}

void count_nodes(struct node *tree) {
  if (!tree)
    return;
  sum++;
#pragma omp task // race on sum: updates sum
  count_nodes(tree->left);
  count_nodes(tree->right);
}

void fill(int *x, int first, int end) {
  if (end - first < 8) {
    for (int i = first; i < end; i++)
      x[i] = i;
    return;
  }
  int middle = (first + end) / 2;
#pragma omp task
  fill(x, first, middle);
#pragma omp task
  fill(x, middle, end);
}
