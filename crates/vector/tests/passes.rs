//! Each C file in `passes/` is a test. Its first nest, after the steps that it names, must give the vector IR in the
//! file of the same name that ends in `.vector`. `UPDATE_TRANSCRIPTS=1` rewrites those.
//!
//! The first line of a file has the steps, and after `;` any of `avx2`, `gpu` and `reassociate`. The default is SSE2.

use std::fs;
use std::path::Path;

use frontend::{Frontend, Site};
use frontend_c::{Preprocessed, Unit};
use ir::{Nest, Semantics, Type};
use loopwright_vector::{Stmt, Ty, compile, grid, verify};
use machine::occupancy::Limits;
use machine::{Cpu, Target};
use opt::dependence::analyze;
use opt::lower::{Program, lower};
use opt::normalize::{Requirements, count_up_to_exit, normalize, simplify};
use opt::polyhedra::Solver;
use opt::transform::{Context, Schedule, check, parse_steps};

fn lowered(file: &str) -> (Program, Requirements, Cpu, Target) {
    let (heading, source) = file.strip_prefix("// ").unwrap().split_once('\n').unwrap();
    let (steps, options) = heading.split_once(';').unwrap_or((heading, ""));
    let is_defined = |name: &str| {
        ["__LP64__", "__linux__", "__SSE2_MATH__"].contains(&name)
            || name == "__AVX2__" && options.contains("avx2")
    };
    let source = Preprocessed::read(format!("#define __STDC_VERSION__ 201112L\n{source}").as_bytes());
    let (unit, solver) = (Unit::parse(&source, Default::default()).unwrap(), Solver::new());
    let semantics = Semantics { reassociate: options.contains("reassociate"), ..Default::default() };
    let cpu = Cpu::from_macros(&is_defined).unwrap();
    let target = if options.contains("gpu") { Target::Cuda } else { Target::Cpu };
    let capabilities = if target.is_gpu() { target.capabilities(&cpu) } else { Default::default() };
    let canonical = |(site, header): (Site, _)| {
        let mut nest = Nest { semantics, capabilities, ..unit.translate(std::slice::from_ref(&site))? };
        if let Some(header) = header {
            count_up_to_exit(&mut nest, site.at(), header)?;
        }
        simplify(&mut nest)?;
        normalize(nest, &solver)
    };
    let site = unit.sites().remove(0);
    let (nest, requirements) = canonical((site.clone(), None))
        .or_else(|_| canonical(unit.at_test(&site).map(|(site, header)| (site, Some(header))).unwrap()))
        .unwrap();
    let analysis = analyze(&nest, &solver).unwrap();

    let mut schedule = Schedule::original(&nest, &analysis.statements);
    for step in parse_steps(steps).unwrap() {
        schedule
            .apply(&step, Context { nest: &nest, statements: &analysis.statements, solver: &solver })
            .unwrap();
    }
    check(&schedule, None, &nest, &analysis, &solver).unwrap();
    (lower(&nest, &analysis, &schedule, &solver).unwrap(), requirements, cpu, target)
}

fn dump(file: &str) -> String {
    let (program, requirements, cpu, target) = lowered(file);
    if !target.is_gpu() {
        return compile(&program, &cpu).to_string();
    }
    let settings = grid::Settings {
        limits: Limits::CURRENT,
        block: None,
        any_math: false,
        has_library: true,
        fast_math: false,
        math_sets_errno: true,
        fuses: false,
    };
    grid::map(&program, &requirements.transfers, &settings).unwrap().to_string()
}

#[test]
fn each_file_gives_its_dump() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/passes");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let sources: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|extension| extension == "c")).collect();
    assert!(!sources.is_empty());
    let mut differences = String::new();
    for source in sources {
        println!("{}", source.display());
        let dump = dump(&fs::read_to_string(&source).unwrap());
        let path = source.with_extension("vector");
        if std::env::var_os("UPDATE_TRANSCRIPTS").is_some() {
            fs::write(&path, &dump).unwrap();
        }
        if fs::read_to_string(&path).ok().as_ref() != Some(&dump) {
            differences += &format!("{} is now:\n{dump}", path.display());
        }
    }
    assert!(differences.is_empty(), "UPDATE_TRANSCRIPTS=1 accepts these changes:\n{differences}");
}

/// What the verifier says once each statement of a kernel has been through `damage`.
fn complaint(steps: &str, damage: fn(&mut Stmt)) -> String {
    fn visit(block: &mut [Stmt], damage: fn(&mut Stmt)) {
        for stmt in block {
            damage(stmt);
            stmt.blocks_mut().into_iter().for_each(|inner| visit(inner, damage));
        }
    }
    let source = "void f(int n, float *a) { for (int i = 0; i < n; i++) a[i] *= 2; }";
    let (program, _, cpu, _) = lowered(&format!("// {steps}\n{source}"));
    let mut kernel = compile(&program, &cpu);
    assert_eq!(verify(&kernel, &program), Ok(()));
    visit(&mut kernel.main.body, damage);
    verify(&kernel, &program).unwrap_err()
}

#[test]
fn the_verifier_finds_a_vectorized_loop_that_came_out_scalar() {
    let without_vectors = |stmt: &mut Stmt| {
        if let Stmt::For(node) = stmt {
            node.body.clear();
        }
    };
    assert_eq!(complaint("vectorize(i)", without_vectors), "the loop over i is scalar");
}

#[test]
fn the_verifier_finds_a_name_that_a_task_does_not_capture() {
    let without_captures = |stmt: &mut Stmt| {
        if let Stmt::Parallel(parallel) = stmt {
            parallel.captures.clear();
        }
    };
    assert_eq!(complaint("parallel(i)", without_captures), "a is not in scope");
}

#[test]
fn the_verifier_finds_a_store_of_the_wrong_type() {
    let as_integers = |stmt: &mut Stmt| {
        if let Stmt::Do(store) = stmt {
            store.operands[1].ty = Ty::Vector(Type::INT, 4);
        }
    };
    let complaint = complaint("vectorize(i)", as_integers);
    assert!(complaint.starts_with("store(&a[i]") && complaint.ends_with("is ill-formed"), "{complaint}");
}

#[test]
fn the_verifier_finds_a_break_outside_a_loop() {
    assert_eq!(complaint("vectorize(i)", |stmt| *stmt = Stmt::Break), "Break is ill-formed");
}
