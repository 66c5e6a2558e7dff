//! The parts of the guard that read the user's data: index arrays, and tables of pointers.

use ir::{Affine, ArrayId, BinaryOp, Scan, VarId, VarKind};
use opt::normalize::{Distinct, Level};

use super::emitter::Emitter;
use super::frame::Frame;
use crate::c::{Expr, Stmt, Variable};

/// Where the extremes of no values at all stand. It is within the range of sizes.
const FAR: i64 = 1 << 37;

impl Emitter<'_> {
    /// Defines the variables of all extremes that rest on the same scan as `var`, and gives them.
    pub fn find_extremes(&mut self, var: VarId, out: &mut Vec<Stmt>) -> Vec<VarId> {
        let vars = &self.program.nest.vars;
        let VarKind::Extreme { scan, .. } = &vars[var].kind else { return vec![] };
        let together = vars.iter().filter_map(|(id, other)| match &other.kind {
            VarKind::Extreme { scan: own, greatest } if own.is_same(scan) => Some((id, *greatest)),
            _ => None,
        });
        let together: Vec<_> = together.map(|(id, greatest)| (id, self.var_name(id), greatest)).collect();
        // In the narrow type the host can vectorize it.
        let value = scan.value.widened_from();
        let (least, greatest) = value.ty.range();
        let mut updates = Vec::new();
        let mut body = Vec::new();
        let mut results = Vec::new();
        self.scoped(|this| {
            for (_, name, is_greatest) in &together {
                let start = if *is_greatest { least.max((-FAR).into()) } else { greatest.min(FAR.into()) };
                let (own, op) =
                    (this.fresh("extreme"), if *is_greatest { BinaryOp::Greater } else { BinaryOp::Less });
                body.push(Stmt::define(value.ty.name, &own, Expr::number(start as i64).cast(value.ty.name)));
                out.push(Stmt::Declare(Variable::new("long", name), None));
                results.push(Stmt::Assign(Expr::word(name), Expr::word(&own).cast("long")));
                updates.push((Expr::Word(own), op));
            }
            body.extend(this.scan(scan, |this| {
                let seen = this.scalar(value, &Frame::default());
                let update = |(own, op): (Expr, BinaryOp)| {
                    Stmt::Assign(
                        own.clone(),
                        Expr::select(seen.clone().binary(op, own.clone()), seen.clone(), own),
                    )
                };
                updates.into_iter().map(update).collect()
            }));
        });
        out.push(Stmt::Block([body, results].concat()));
        together.into_iter().map(|(id, ..)| id).collect()
    }

    fn scan(&mut self, scan: &Scan, visit: impl FnOnce(&mut Self) -> Vec<Stmt>) -> Vec<Stmt> {
        self.scoped(|this| {
            let visit = visit(this);
            let innermost = this.guarded(&scan.when, visit);
            scan.loops.iter().rev().fold(innermost, |body, it| {
                let counter = this.var_name(it.counter);
                let (start, condition) = match it.window.as_deref() {
                    Some([first, last]) => {
                        let last = this.scalar(last, &Frame::default());
                        (
                            this.scalar(first, &Frame::default()),
                            Expr::word(&counter).binary(BinaryOp::AtMost, last),
                        )
                    }
                    None => (this.affine(it.bounds().0), this.condition(it.bounds().1)),
                };
                vec![Stmt::For {
                    counter,
                    start: Some(start),
                    condition,
                    step: Expr::number(it.step),
                    body,
                    pragma: None,
                }]
            })
        })
    }

    /// Gives the test that some value came twice.
    pub fn look_for_repeats(&mut self, distinct: &Distinct, out: &mut Vec<Stmt>) -> Expr {
        let name = self.fresh("seen");
        let (seen, ends) = (
            Expr::word(&name).prefixed("&"),
            [distinct.least, distinct.greatest].map(|end| self.affine(&end.into())),
        );
        let budget = self.budget();
        out.push(Stmt::define(
            self.support.name("seen"),
            name,
            self.helper("seen_begin", ends.into_iter().chain([budget])),
        ));
        out.extend(self.scan(&distinct.scan, |this| {
            let value = this.scalar(&distinct.scan.value, &Frame::default());
            vec![Stmt::Evaluate(this.helper("seen_add", [seen.clone(), value]))]
        }));
        self.helper("seen_end", [seen])
    }

    /// Adds to `list` the span of each row that the nest touches, and those of the tables that lead to them.
    pub fn list_rows(&mut self, list: &Expr, array: ArrayId, levels: &[Level], written: bool) -> Vec<Stmt> {
        let start = Expr::Word(self.array_name(array));
        self.scoped(|this| {
            this.list_level(list, start, this.nest.arrays[array].element.bytes.into(), levels, written)
        })
    }

    fn list_level(
        &mut self,
        list: &Expr,
        base: Expr,
        bytes: i64,
        levels: &[Level],
        written: bool,
    ) -> Vec<Stmt> {
        let Some((Level { subscript, range, when }, inner)) = levels.split_first() else { return vec![] };
        let size = Expr::number(if inner.is_empty() { bytes } else { 8 });
        let (first, last) = (self.affine(&range.first), self.affine(&range.last));
        let span = self.helper("rows", [base.clone(), first, last, size]);
        let mut body = vec![self.list_span(list, span, true, written && inner.is_empty())];
        if !inner.is_empty() {
            let row = base.index(self.affine(&Affine::from(*subscript)));
            let each = self.list_level(list, row, bytes, inner, written);
            body.push(self.header(*subscript, Some(&range.first), &range.last, range.step, each));
        }
        self.guarded(when, body)
    }

    pub fn list_span(&self, list: &Expr, span: Expr, of_table: bool, written: bool) -> Stmt {
        Stmt::Evaluate(self.helper(
            "list_add",
            [list.clone(), span, Expr::number(of_table.into()), Expr::number(written.into())],
        ))
    }
}
