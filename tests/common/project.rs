//! A small project with a build of its own.

use super::Folder;

const KERNEL: &str = "void relax(int n, double *out, const double *in) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      out[i * n + j] = in[i * n + j] * 2 + i;
}
double total(int n, const double *x) {
  double sum = 0;
  for (int i = 0; i < n; i++)
    sum += x[i] / 3;
  return sum;
}
void unused(int n, double *x) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      x[i * n + j] /= j + 1;
}
";
const MAIN: &str = r#"#include <stdio.h>
#include <unistd.h>
void relax(int, double *, const double *);
double total(int, const double *);
static double a[1 << 18], b[1 << 18];
int main(int argc, char **argv) {
  relax(512, b, a), relax(512, a, b);
  FILE *out = argc > 1 ? fopen(argv[1], "a") : stdout;
  if (argc > 2) fprintf(out, "process %d\r\n", getpid());
  fprintf(out, "%.0f\n", total(1 << 18, a));
}
"#;
const MAKEFILE: &str = "CFLAGS = -O2\napp: main.o src/kernel.o\n\t$(CC) $^ -o $@\n";

/// `make` gives `app`, which prints its result or appends it to the file that it is given. The project is in `work`,
/// and all that we keep for a user is in `home`.
pub fn project() -> Folder {
    let folder =
        Folder::with(&[("work/src/kernel.c", KERNEL), ("work/main.c", MAIN), ("work/Makefile", MAKEFILE)]);
    folder.write("temporary/.keep", "");
    let variables = [("XDG_DATA_HOME", "home"), ("CCACHE_DIR", "home/ccache"), ("TMPDIR", "temporary")];
    variables.into_iter().fold(folder, |folder, (name, path)| {
        let path = folder.path(path);
        folder.with_variable(name, path.to_str().unwrap())
    })
}

impl Folder {
    /// Runs shell commands in the project, up to the first that fails.
    pub fn in_work(&self, script: &str) -> super::Ran {
        println!("{script}");
        self.shell(&format!("set -e; cd work; {script}"))
    }

    /// The lines of `src/kernel.c` whose nests run fast in a program of the project.
    pub fn fast_lines(&self, command: &str) -> Vec<u32> {
        let ran = self.in_work(&format!("LOOPWRIGHT_TRACE=1 LOOPWRIGHT_FORCE=1 {command}"));
        assert_eq!(ran.output(), "66977792\n");
        let lines =
            ran.err.lines().filter_map(|line| line.split_once("kernel.c:")?.1.strip_suffix(": ran fast"));
        lines.map(|number| number.parse().unwrap()).collect()
    }
}
