//! Moves a parallel loop to a function of its own, which each thread calls on chunks of it.
//!
//! The host would outline an OpenMP region anyway, but would forget which pointers are `restrict`.

use super::emitter::{Emitter, Visible};
use super::frame::Frame;
use super::reductions::Partials;
use crate::ir::{Affine, VarId};
use crate::lower::{Code, Loop};
use crate::polyhedra::Range;
use crate::target::c::{Expr, Function, Stmt, Variable, mentioned};
use crate::transform::Marks;

pub struct Task {
    name: String,
    arguments: Vec<Expr>,
    pub takes_part: bool,
    takes_slot: bool,
    takes_turn: bool,
}

/// Which call of a task this is.
pub struct Call {
    /// The number of the chunk.
    pub part: Expr,
    /// The number of the thread.
    pub slot: Expr,
    /// The place in a pipeline.
    pub turn: Expr,
}

impl Call {
    /// The one call that runs the whole loop.
    pub fn alone() -> Self {
        Self { part: Expr::number(0), slot: Expr::number(0), turn: Expr::number(0) }
    }
}

impl Task {
    pub fn run(&self, ends: [Expr; 2], Call { part, slot, turn }: Call) -> Stmt {
        let own = [
            self.takes_part.then_some(part),
            self.takes_slot.then_some(slot),
            self.takes_turn.then_some(turn),
        ];
        let arguments = ends.into_iter().chain(own.into_iter().flatten()).chain(self.arguments.clone());
        Stmt::Evaluate(Expr::call(&self.name, arguments))
    }
}

impl Emitter<'_> {
    /// The body of a pipelined loop, between waiting for its turn and passing that on.
    pub fn in_turn(&mut self, it: &Loop, body: Vec<Stmt>) -> Vec<Stmt> {
        let Some(turn) = self.turn.clone().filter(|_| it.marks.pipelined) else { return body };
        let arguments = [Expr::Word(turn), Expr::Word(self.var_name(it.counter))];
        let [wait, pass] = ["pipeline_wait", "pipeline_pass"]
            .map(|name| vec![Stmt::Evaluate(self.helper(name, arguments.clone()))]);
        [wait, body, pass].concat()
    }

    /// Defines the function that runs a stretch of the loop, and leaves its sums in element `part` of `results`.
    pub fn task(&mut self, it: &Loop, part: VarId, results: &Partials) -> Task {
        let visible = self.visible.clone();
        let ends = ["first", "last"].map(|name| self.nest.add_counter(name));
        let range = Range {
            first: ends[0].into(),
            last: ends[1].into(),
            step: it.marks.stretch.unwrap_or(it.range.step),
        };
        let end = Affine::least([Affine::from(it.counter) + (range.step - 1), range.last.clone()]);
        let mut stretch =
            Code::Loop(Loop { range, marks: Marks { parallel: false, ..it.marks.clone() }, ..it.clone() });
        stretch.substitute(&|var| (Some(var) == it.stretch_end).then(|| end.clone()));
        let partials = self.partials(&it.reductions, None);
        partials.redirect(&mut stretch);
        let body = [partials.start(self), vec![stretch], partials.copy_to(results, self)].concat();
        let code = [Code::Scope { locals: partials.cells().map(|cell| cell.array).collect(), body }];

        let is_written = |scalar| Code::assignments(&code).any(|assign| assign.target.array == scalar);
        let scalars = visible
            .iter()
            .filter_map(|it| if let Visible::Scalar(scalar) = it { Some(*scalar) } else { None });
        self.indirect = scalars.filter(|&scalar| is_written(scalar)).collect();
        let (own, mut body) = self.scoped(|this| {
            let own = [
                this.var_name(ends[0]),
                this.var_name(ends[1]),
                this.var_name(part),
                this.fresh("slot"),
                this.fresh("turn"),
            ];
            this.turn = Some(own[4].clone());
            this.slot = Some(own[3].clone());
            (own, this.block(&code, &Frame::default()))
        });
        (self.slot, self.turn) = (None, None);
        let (used, indirect) = (mentioned(&body), std::mem::take(&mut self.indirect));
        let [takes_part, takes_slot] = [&own[2], &own[3]].map(|name| used.contains(name));
        let turn = it.leads_pipeline().then(|| Variable::new("long *", &own[4]));
        let own = own.into_iter().zip([true, true, takes_part, takes_slot]).filter(|(_, taken)| *taken);
        let (mut parameters, mut arguments) =
            (own.map(|(name, _)| Variable::new("long", name)).collect::<Vec<_>>(), Vec::new());
        parameters.extend(turn);
        for candidate in visible {
            let (parameter, by_address) = match candidate {
                Visible::Value(variable) => (variable, false),
                Visible::Scalar(scalar) => {
                    let (ty, shared) = (self.nest.arrays[scalar].element.name, indirect.contains(&scalar));
                    (
                        Variable::new(
                            if shared { format!("{ty} *") } else { ty.into() },
                            self.array_name(scalar),
                        ),
                        shared,
                    )
                }
            };
            if used.contains(&parameter.name) {
                let name = Expr::word(&parameter.name);
                arguments.push(if by_address { name.prefixed("&") } else { name });
                parameters.push(parameter);
            }
        }
        let restricted =
            parameters.iter().filter(|parameter| it.leads_pipeline() && parameter.ty.contains("restrict"));
        body.splice(0..0, restricted.map(|it| Stmt::Evaluate(self.helper("expose", [Expr::word(&it.name)]))));
        body.insert(0, Stmt::Evaluate(self.helper("has_effects", [])));
        let name = format!("{}_task{}", self.name, self.functions.len() + 1);
        let comment = format!("One thread's part of the loop over {}.", self.nest.vars[it.counter].name);
        let head = self.head_for(&code).into();
        self.functions.push(Function { comment, head, name: name.clone(), parameters, body });
        Task { name, arguments, takes_part, takes_slot, takes_turn: it.leads_pipeline() }
    }
}
