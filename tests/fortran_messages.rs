//! What a user of Fortran reads and types: `explain`, steps, and the GPU targets.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::common::{EXACT, Folder, LOOPWRIGHT, assert_holds};

const TEXTBOOK: &str = include_str!("fortran_messages/textbook.f90");
const REASONS: &str = include_str!("fortran_messages/reasons.f90");
const SWEEPS: &str = include_str!("fortran_messages/sweeps.f90");
const GFORTRAN: [&str; 4] = ["gfortran", EXACT[0], EXACT[1], EXACT[2]];

/// `shift` is inlined twice, and kept too.
const COPIED: &str = "      SUBROUTINE SHIFT(A, N)
      PARAMETER (NB = 4)
      DOUBLE PRECISION A(0:N)
C$LOOPWRIGHT STEPS
      DO 10 I = 1, N
        A(I-1) = A(I) / 3
   10 CONTINUE
      END
      PROGRAM MAIN
      DOUBLE PRECISION A(0:99)
      A = 1
      CALL SHIFT(A, 90 + IARGC())
      PRINT *, A(3)
      CALL SHIFT(A, 80 + IARGC())
      PRINT *, A(3)
      END
";

fn loops(source: &str, flags: &[&str]) -> Vec<Value> {
    Folder::with(&[("a.f90", source)]).explain("a.f90", flags)
}

fn field<'a>(loops: &'a [Value], name: &str) -> Vec<&'a str> {
    loops.iter().map(|report| report[name].as_str().unwrap()).collect()
}

fn files(folder: &Folder) -> Vec<String> {
    folder.quietly(&["ls"]).lines().map_into().collect()
}

#[test]
#[ignore = "needs gfortran and its plugin headers"]
fn the_textbook_has_the_verdicts_of_its_c() {
    let folder = Folder::with(&[("a.f90", TEXTBOOK)]);
    let loops = folder.explain("a.f90", &[]);
    let verdicts = "parallel parallel sequential sequential parallel reduction sequential sequential";
    assert_eq!(field(&loops, "verdict").join(" "), verdicts);
    assert_eq!(loops[0]["independent"][0]["detail"], "gcd(2, 2) = 2 does not divide -3");
    assert_eq!(loops[2]["reason"], "iteration i = 1 reads a(1), which iteration i = 0 wrote");
    assert_eq!(loops[3]["cycles"], json!([]));
    assert_eq!(loops[6]["dependences"][0]["distance"], json!([1, 0]));
    assert_holds(
        &folder.loopwright("explain --working --function WAVEFRONT a.f90").quiet(),
        &["S1  a(i,j) = a(i-1,j) + a(i,j-1) + a(i+1,j) + a(i,j+1)\n", "subscript 1: i - i' = -1"],
    );
}

#[test]
#[ignore = "needs gfortran and its plugin headers"]
fn each_written_loop_is_reported_once_and_in_its_own_terms() {
    let loops = loops(REASONS, &[]);
    let said =
        REASONS.lines().zip(1..).filter_map(|(text, line)| Some((line, text.split_once(" ! says: ")?.1)));
    for ((line, words), report) in said.zip_eq(&loops) {
        assert_eq!(report["line"], line);
        assert_holds(report["reason"].as_str().unwrap(), &[words]);
    }
    assert_holds(&loops[8]["advice"].to_string(), &["`!$loopwright independent(i)`"]);
}

#[test]
#[ignore = "needs gfortran and its plugin headers"]
fn the_way_that_a_file_is_saved_changes_nothing() {
    let gist = |source: &str| {
        let loops = loops(source, &[]);
        let fields = ["line", "function", "counter", "reason", "applied"];
        loops.iter().map(|report| fields.map(|name| report[name].to_string())).collect_vec()
    };
    let saved = format!("\u{feff}{}", SWEEPS.to_uppercase().replace('\n', "\r\n").replace("  ", "\t"));
    assert_eq!(gist(&saved), gist(SWEEPS));
}

#[test]
#[ignore = "needs gfortran and its plugin headers"]
fn a_loop_of_openmp_has_its_verdict_and_stays_as_it_is() {
    let source = SWEEPS.replace("      do j", "!$omp parallel do schedule(dynamic)\n      do j");
    let loops = loops(&source, &["-fopenmp", "-O2"]);
    let shared = loops.iter().filter(|report| report["line"] == 8).exactly_one().unwrap();
    assert_eq!(["function", "counter", "verdict"].map(|name| &shared[name]), ["relax", "j", "parallel"]);
    assert_eq!(shared["unchanged"], "`!$omp parallel do` shares out its iterations");
}

#[test]
#[ignore = "needs gfortran and its plugin headers"]
fn modules_are_found_in_any_order_and_leave_no_file() {
    let (module, program) = SWEEPS.split_at(SWEEPS.find("program main").unwrap());
    let entry =
        |file: &str| json!({ "directory": ".", "file": file, "arguments": ["gfortran", "-O2", "-c", file] });
    let database = json!([entry("b.f90"), entry("a.f90")]).to_string();
    let folder = Folder::with(&[("a.f90", module), ("b.f90", program), ("compile_commands.json", &database)]);
    for arguments in ["b.f90 a.f90", "-p compile_commands.json"] {
        assert_holds(&folder.loopwright(&format!("explain {arguments}")).quiet(), &["over t in relax"]);
    }
    folder.loopwright("explain b.f90").assert_refused(1, &["b.f90:2", "sweeps.mod"]);
    assert_eq!(files(&folder), ["a.f90", "b.f90", "compile_commands.json"]);
}

#[test]
fn commands_that_are_for_c_say_so() {
    let folder = Folder::with(&[("a.f90", SWEEPS)]);
    folder.loopwright("sim a.f90").assert_refused(1, &["not Fortran"]);
    folder.loopwright("opt a.f90 -o b.f90").assert_refused(1, &["FC=\"loopwright gfortran\""]);
}

#[test]
#[ignore = "needs gfortran and its plugin headers"]
fn steps_reach_every_copy_of_a_loop() {
    let flags = [&GFORTRAN[..], &["-O3", "-finline-limit=1000"]].concat();
    let by_directive = Folder::with(&[("a.f", &COPIED.replace("STEPS", "STRIP(I@S1, NB)"))]);
    let by_option =
        Folder::with(&[("a.f", &COPIED.replace("$", ""))]).with_options("--schedule '5: STRIP(I, 4)'");
    for folder in [by_directive, by_option] {
        assert_eq!(folder.same(&flags, "a.f", &[]).matches("a.f:5: ran fast").count(), 2);
    }
}

#[test]
#[ignore = "needs gfortran and its plugin headers"]
fn a_wrong_step_is_pointed_at_and_leaves_no_object() {
    for (steps, words) in [
        ("PARALLEL(I)", ["a.f:4:14", "iteration i = 2 overwrites a(1), which iteration i = 1 read"]),
        ("UNROLL(K, 2)", ["a.f:4:21", "the nest has no loop `k`"]),
        ("OFF\n      N = 1", ["a.f:4:14", "`!$loopwright` must stand directly before a loop"]),
    ] {
        let folder = Folder::with(&[("a.f", &COPIED.replace("STEPS", steps))]);
        folder.loopwright("gfortran -O2 -c a.f").assert_refused(1, &words);
        assert_eq!(files(&folder), ["a.f"]);
    }
}

#[test]
#[ignore = "needs gfortran and its plugin headers"]
fn printed_steps_can_be_given_back() {
    let source =
        "subroutine s(a, b, n)\nreal :: a(n,n), b(n,n)\n\na(2:,:) = b(2:,:) * b(:n-1,:)\nb = a / 3\nend\n";
    let applied = loops(source, &EXACT)[0]["applied"].clone();
    let steps = applied.as_array().unwrap().iter().map(|step| step.as_str().unwrap()).join(" ");
    let steered = loops(&source.replace("\n\n", &format!("\n!$loopwright {steps}\n")), &EXACT);
    assert_eq!(steered[0]["applied"], applied);
    assert_holds(&steered[0]["result"].to_string(), &["a(i1,i2) = b(i1,i2) * b(i1-1,i2)"]);
}

#[test]
#[ignore = "needs gfortran and an OpenCL device"]
fn opencl_gives_the_same_bits() {
    let folder = Folder::with(&[("a.f90", SWEEPS)]).with_options("--target opencl");
    assert_holds(&folder.same(&GFORTRAN, "a.f90", &[]), &["a.f90:6: ran device"]);
}

#[test]
#[ignore = "needs gfortran and nvcc"]
fn cuda_gives_the_same_bits() {
    let folder = Folder::with(&[("a.f90", SWEEPS)])
        .with_options("--target cuda --eager")
        .with_variable("LD_LIBRARY_PATH", ".");
    assert_holds(folder.loopwright("opt --target ptx a.f90").output(), &[".entry", "a.f90:6"]);
    folder.run(&[&[LOOPWRIGHT, "opt", "a.f90", "-o", "written.c", "--"], &EXACT[..]].concat()).output();
    crate::cuda::build_driver(&folder, "written.c");
    assert_holds(&folder.same(&GFORTRAN, "a.f90", &[]), &["a.f90:6: ran device"]);
}
