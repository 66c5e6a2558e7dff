//! Parallel loops. The loop itself moves to a task function, which each thread calls on chunks of it.
//!
//! The host would outline an OpenMP region anyway, but would forget which pointers are `restrict`.

use super::emitter::{Emitter, Visible};
use super::frame::Frame;
use crate::ir::{Affine, BinaryOp};
use crate::lower::{Code, Loop};
use crate::polyhedra::Range;
use crate::target::c::{Expr, Function, Stmt, Variable, mentioned};
use crate::transform::Marks;

impl Emitter<'_> {
    pub fn parallel_loop(&mut self, it: &Loop) -> Vec<Stmt> {
        let (task, arguments) = self.task(it);
        let [first, last, chunk, start, team, own] =
            ["first", "last", "chunk", "start", "team", "own"].map(|it| self.fresh(it));
        let word = |name: &String| Expr::word(name);
        let run =
            |from, to| Stmt::Evaluate(Expr::call(&task, [from, to].into_iter().chain(arguments.clone())));
        let (one, shared) = (Expr::number(1), word(&team).prefixed("&"));

        let lanes = it.marks.vectors.zip(self.lanes_for(&it.body)).map(|(vectors, width)| vectors * width);
        let unit = Expr::number(lanes.or(it.marks.jam).unwrap_or(1) as i64 * it.range.step);
        let mut work = self.work(&it.work);
        for trips in self.outer_trips.clone() {
            work = work.binary(BinaryOp::Divide, self.affine(&Affine::greatest([trips, 1.into()])));
        }
        let length = word(&last).binary(BinaryOp::Subtract, word(&first)).binary(BinaryOp::Add, one.clone());

        // Equal chunks stay with the same thread, and its cache, each time that the loop runs.
        let uneven = it.body.iter().any(|code| code.is_steered_by(it.counter));
        let end = word(&start).binary(BinaryOp::Add, word(&chunk)).binary(BinaryOp::Subtract, one);
        let chunks = Stmt::For {
            counter: start.clone(),
            start: Some(word(&first)),
            condition: word(&start).binary(BinaryOp::AtMost, word(&last)),
            step: word(&chunk),
            body: vec![run(word(&start), self.helper("min", [end, word(&last)]))],
            pragma: Some(if uneven {
                "omp for schedule(dynamic) nowait"
            } else {
                "omp for schedule(static) nowait"
            }),
        };
        let in_team = vec![
            Stmt::define(self.support.name("team"), &team, self.helper("team_begin", [])),
            Stmt::Pragma("omp parallel"),
            Stmt::Block(vec![
                Stmt::define(self.support.name("team"), &own, self.helper("team_join", [shared.clone()])),
                chunks,
                Stmt::Evaluate(self.helper("team_leave", [shared.clone(), word(&own)])),
            ]),
            Stmt::Evaluate(self.helper("team_end", [shared])),
        ];
        vec![Stmt::Block(vec![
            Stmt::define("const long", &first, self.affine(&it.range.first)),
            Stmt::define("const long", &last, self.affine(&it.range.last)),
            Stmt::define("const long", &chunk, self.helper("chunk", [length, unit, work])),
            Stmt::If(word(&chunk), in_team, vec![run(word(&first), word(&last))]),
        ])]
    }

    /// Defines the function that runs part of the loop. Gives its name, and its arguments after the range.
    fn task(&mut self, it: &Loop) -> (String, Vec<Expr>) {
        let visible = self.visible.clone();
        let is_written = |scalar| Code::assignments(&it.body).any(|assign| assign.target.array == scalar);
        let scalars = visible
            .iter()
            .filter_map(|it| if let Visible::Scalar(scalar) = it { Some(*scalar) } else { None });
        self.indirect = scalars.filter(|&scalar| is_written(scalar)).collect();
        let (mut parameters, body) = self.scoped(|this| {
            let ends = ["first", "last"].map(|name| this.nest.add_counter(name));
            let parameters = Vec::from(ends.map(|end| Variable::new("long", this.var_name(end))));
            let range = Range { first: ends[0].into(), last: ends[1].into(), step: it.range.step };
            let part = Loop { range, marks: Marks { parallel: false, ..it.marks.clone() }, ..it.clone() };
            (parameters, this.block(&[Code::Loop(part)], &Frame::default()))
        });
        let (used, indirect) = (mentioned(&body), std::mem::take(&mut self.indirect));
        let mut arguments = Vec::new();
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
        let name = format!("{}_task{}", self.name, self.functions.len() + 1);
        let comment = format!("One thread's part of the loop over {}.", self.nest.vars[it.counter].name);
        let head = "__attribute__((__noinline__)) static void";
        self.functions.push(Function { comment, head, name: name.clone(), parameters, body });
        (name, arguments)
    }
}
