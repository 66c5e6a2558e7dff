//! The run-time guard: what must hold for the fast version to run, and the trace of which one did.

use itertools::Itertools;

use super::emitter::Emitter;
use super::entry::Handover;
use crate::ir::{BinaryOp, ExprKind, VarKind};
use crate::normalize::{Footprint, Region, Requirements};
use crate::target::c::{Expr, Stmt, Variable};

/// Below this many operations, the guard and the calls would cost more than vectors gain.
const LEAST_WORK: i64 = 1500;

impl Emitter<'_> {
    /// The tests that keep all further arithmetic on sizes from overflowing, and that of the work.
    pub fn size_checks(&mut self, requirements: &Requirements, place: &Expr) -> Vec<Stmt> {
        let mut out = Vec::new();
        for (id, var) in self.program.nest.vars.iter() {
            if let VarKind::Derived(value) = &var.kind {
                let value = match &value.kind {
                    ExprKind::Binary(BinaryOp::Multiply, sides) => {
                        let factors = sides.each_ref().map(|side| self.scalar(side, &Default::default()));
                        self.helper("times", factors)
                    }
                    _ => self.scalar(value, &Default::default()),
                };
                out.push(Stmt::define("const long", self.var_name(id), value));
            }
            if let Some((_, range)) = requirements.wide_sizes.iter().find(|(size, _)| *size == id) {
                let outside = self.condition(&!range.clone());
                out.push(self.decline(outside, place, &format!("{} is out of range", var.name), vec![]));
            }
        }
        let small = self.work(&self.program.work).binary(BinaryOp::Less, Expr::number(LEAST_WORK));
        let small = small.binary(BinaryOp::And, Expr::Word(self.support.name("forced")).prefixed("!"));
        out.push(self.decline(small, place, "the problem is too small to gain", vec![]));
        out
    }

    /// The body of the checked function, which ends in `run`.
    pub fn checks(
        &mut self,
        requirements: &Requirements,
        place: &Expr,
        run: Stmt,
        handovers: &mut Vec<Handover>,
    ) -> Vec<Stmt> {
        let mut out = Vec::new();
        for (condition, description) in &requirements.conditions {
            let fails = self.condition(&!condition.clone());
            out.push(self.decline(fails, place, &format!("it does not hold that {description}"), vec![]));
        }
        let mut spans = Vec::<(&Region, Expr)>::new();
        for (first, second) in &requirements.disjoint {
            let sides = [first, second].map(|region| {
                if !spans.iter().any(|(known, _)| *known == region) {
                    let name = self.fresh(&format!("{}_span", region.name(&self.nest)));
                    out.push(Stmt::define(self.support.name("span"), &name, self.span(region, handovers)));
                    spans.push((region, Expr::Word(name)));
                }
                spans
                    .iter()
                    .find(|(known, _)| *known == region)
                    .map(|(_, span)| span.clone())
                    .expect("it was added")
            });
            let why = format!("{} and {} may overlap", first.name(&self.nest), second.name(&self.nest));
            out.push(self.decline(self.helper("overlap", sides), place, &why, vec![]));
        }

        let mut buffers = Vec::new();
        for (&id, buffer) in self.program.buffers.iter().filter(|(_, buffer)| buffer.on_heap) {
            let (element, name) = (self.nest.arrays[id].element, self.array_name(id));
            let bytes = self.repeated(element.bytes.into(), &buffer.extents);
            out.push(Stmt::define(format!("{} *", element.name), &name, self.helper("allocate", [bytes])));
            buffers.push(Expr::Word(name));
        }
        let release = buffers
            .iter()
            .map(|buffer| Stmt::Evaluate(Expr::call("__builtin_free", [buffer.clone()])))
            .collect_vec();
        if !buffers.is_empty() {
            let failed = Expr::join(BinaryOp::Or, buffers.into_iter().map(|buffer| buffer.prefixed("!")));
            out.push(self.decline(failed, place, "there is no memory for scratch space", release.clone()));
        }
        let (declare, trace) = self.trace(place, "fast");
        out.extend([declare, Stmt::Evaluate(trace), run]);
        out.extend(release);
        out.push(Stmt::Return(Expr::number(1)));
        out
    }

    fn span(&mut self, region: &Region, handovers: &mut Vec<Handover>) -> Expr {
        match region {
            Region::Elements(Footprint { array, rows }) => {
                let declared = &self.program.nest.arrays[*array];
                let row_bytes = self.repeated(declared.element.bytes.into(), &declared.extents);
                let parts = [
                    Expr::Word(self.array_name(*array)),
                    self.affine(&rows.first),
                    self.affine(&rows.last),
                    row_bytes,
                ];
                self.helper("rows", parts)
            }
            Region::Variable { text, bytes } => {
                let name = self.fresh(&format!("{text}_address"));
                handovers.push(Handover::plain(
                    Expr::word(text).prefixed("&"),
                    Variable::new("const void *", &name),
                    None,
                ));
                self.helper(
                    "rows",
                    [Expr::Word(name), Expr::number(0), Expr::number(0), Expr::number(*bytes)],
                )
            }
        }
    }

    fn decline(&mut self, when: Expr, place: &Expr, why: &str, mut cleanup: Vec<Stmt>) -> Stmt {
        let (declare, trace) = self.scoped(|this| this.trace(place, &format!("original: {why}")));
        cleanup.insert(0, declare);
        cleanup.push(Stmt::Return(trace));
        Stmt::when(when, cleanup)
    }

    /// The flag that an outcome has been logged, and the call that logs it and gives 0.
    fn trace(&mut self, place: &Expr, outcome: &str) -> (Stmt, Expr) {
        let said = self.fresh("said");
        let call =
            self.helper("log", [Expr::word(&said).prefixed("&"), place.clone(), Expr::string(outcome)]);
        (Stmt::Declare(Variable::new("static char", said), None), call)
    }
}
