//! Moves a parallel loop to a function of its own, which each thread calls on chunks of it.
//!
//! The pool reaches it through a second function, which takes its arguments out of a struct. As parameters, the
//! pointers are `restrict` again.

use ir::{Affine, VarId};
use opt::lower::{Code, Loop};
use opt::polyhedra::Range;
use opt::transform::Marks;

use super::emitter::{Emitter, Visible};
use super::frame::Frame;
use super::reductions::Partials;
use crate::c::{Expr, Function, Record, Stmt, Variable, mentioned};

/// What the pool gives each call, as `lw_task` has it after the struct: the ends of the chunk, its number, the number
/// of the thread, and the place in a pipeline.
const OF_CHUNK: [(&str, &str); 5] =
    [("long", "first"), ("long", "last"), ("long", "part"), ("long", "slot"), ("long *", "turn")];

pub struct Task {
    name: String,
    /// Which of [`OF_CHUNK`] it takes.
    takes: [bool; 5],
    /// Its other parameters, and the arguments for them.
    shared: Vec<(Variable, Expr)>,
}

impl Task {
    pub fn takes_part(&self) -> bool {
        self.takes[2]
    }

    /// The one call that runs the whole loop.
    pub fn run_whole(&self, [first, last]: [Expr; 2]) -> Stmt {
        let of_chunk = [first, last, Expr::number(0), Expr::number(0), Expr::number(0)];
        self.call(of_chunk, self.shared.iter().map(|(_, argument)| argument.clone()))
    }

    fn call(&self, of_chunk: [Expr; 5], shared: impl Iterator<Item = Expr>) -> Stmt {
        let taken =
            of_chunk.into_iter().zip(self.takes).filter_map(|(argument, takes)| takes.then_some(argument));
        Stmt::Evaluate(Expr::call(&self.name, taken.chain(shared)))
    }
}

impl Emitter<'_> {
    /// The body of a pipelined loop, between waiting for its turn and passing that on.
    pub fn in_turn(&mut self, it: &Loop, body: Vec<Stmt>) -> Vec<Stmt> {
        let Some(turn) = self.turn.clone().filter(|_| it.marks.pipelined) else { return body };
        let arguments = [Expr::Word(turn), Expr::Word(self.var_name(it.counter))];
        let [is_abandoned, pass] =
            ["pipeline_wait", "pipeline_pass"].map(|name| self.helper(name, arguments.clone()));
        [vec![Stmt::when(is_abandoned, vec![Stmt::Break])], body, vec![Stmt::Evaluate(pass)]].concat()
    }

    /// Defines the function through which the pool calls a task. Gives that, and the struct that it takes.
    pub fn closure(&mut self, task: &Task) -> [Expr; 2] {
        let (name, record) = (format!("{}_chunk", task.name), format!("{}_arguments", task.name));
        let members =
            task.shared.iter().map(|(it, _)| Variable::new(it.ty.replace("__restrict", ""), &it.name));
        let shared = task.shared.iter().map(|(it, _)| Expr::Word(format!("shared->{}", it.name)));
        let mut body = vec![task.call(OF_CHUNK.map(|(_, name)| Expr::word(name)), shared)];
        let mut arguments = Expr::number(0);
        if !task.shared.is_empty() {
            let comment = "What the threads of a loop share.";
            self.records.push(Record { comment, name: record.clone(), members: members.collect() });
            let pointer = format!("const {record} *");
            body.insert(0, Stmt::define(&pointer, "shared", Expr::word("arguments").cast(&pointer)));
            arguments =
                Expr::Compound(record, task.shared.iter().map(|it| it.1.clone()).collect()).prefixed("&");
        }
        let parameters = [("const void *", "arguments")].into_iter().chain(OF_CHUNK);
        self.functions.push(Function {
            comment: "The same, as the pool calls it.".into(),
            head: "static void".into(),
            name: name.clone(),
            parameters: parameters.map(|(ty, name)| Variable::new(ty, name)).collect(),
            body,
        });
        [Expr::Word(name), arguments]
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
        let takes = [true, true, used.contains(&own[2]), used.contains(&own[3]), it.leads_pipeline()];
        let mut shared = Vec::new();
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
                shared.push((parameter, if by_address { name.prefixed("&") } else { name }));
            }
        }
        let taken = itertools::izip!(OF_CHUNK, own, takes).filter(|(.., takes)| *takes);
        let taken = taken.map(|((ty, _), name, _)| Variable::new(ty, name));
        let parameters: Vec<_> = taken.chain(shared.iter().map(|it| it.0.clone())).collect();
        let restricted =
            parameters.iter().filter(|parameter| it.leads_pipeline() && parameter.ty.contains("restrict"));
        body.splice(0..0, restricted.map(|it| Stmt::Evaluate(self.helper("expose", [Expr::word(&it.name)]))));
        body.insert(0, Stmt::Evaluate(self.helper("has_effects", [])));
        let name = format!("{}_task{}", self.name, self.functions.len() + 1);
        let comment = format!("One thread's part of the loop over {}.", self.nest.vars[it.counter].name);
        let head = self.head_for(&code).into();
        self.functions.push(Function { comment, head, name: name.clone(), parameters, body });
        Task { name, takes, shared }
    }
}
