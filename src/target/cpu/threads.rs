//! Parallel loops. The loop itself moves to a task function, which each thread calls on chunks of it.
//!
//! The host would outline an OpenMP region anyway, but would forget which pointers are `restrict`.

use super::emitter::{Emitter, Visible};
use super::frame::Frame;
use super::reductions::Partials;
use crate::ir::{Affine, BinaryOp, Condition, VarId};
use crate::lower::{Code, Loop};
use crate::polyhedra::Range;
use crate::target::c::{Expr, Function, Stmt, Variable, mentioned};
use crate::transform::Marks;

/// The most chunks that `lw_chunk` makes.
const MAX_TASKS: i64 = 512;

/// After the ends of its stretch, a task takes the numbers of its chunk and its thread if it needs them, its turn in a
/// pipeline, then `arguments`.
struct Task {
    name: String,
    arguments: Vec<Expr>,
    takes_part: bool,
    takes_slot: bool,
}

impl Emitter<'_> {
    pub fn parallel_loop(&mut self, it: &Loop) -> Vec<Stmt> {
        if !is_pipeline(it) {
            return self.in_chunks(it);
        }
        // Each iteration is a chunk, so they go in batches.
        let batch = self.nest.add_counter("batch");
        let last =
            Affine::least([Affine::from(batch) + (MAX_TASKS - 1) * it.range.step, it.range.last.clone()]);
        self.var_name(batch);
        let body = self.in_chunks(&Loop {
            range: Range { first: batch.into(), last, step: it.range.step },
            ..it.clone()
        });
        vec![self.header(batch, Some(&it.range.first), &it.range.last, MAX_TASKS * it.range.step, body)]
    }

    fn in_chunks(&mut self, it: &Loop) -> Vec<Stmt> {
        let part = self.nest.add_counter("part");
        let partials = self.partials(&it.reductions, Some((MAX_TASKS, &part.into())));
        let mut out: Vec<_> =
            partials.cells().map(|cell| self.declare(cell.array, &Frame::default())).collect();
        let Task { name: task, arguments, takes_part, takes_slot } = self.task(it, part, &partials);
        let [first, last, chunk, start, team, own, passed] =
            ["first", "last", "chunk", "start", "team", "own", "passed"].map(|it| self.fresh(it));
        let word = |name: &String| Expr::word(name);
        let pipeline = is_pipeline(it);
        let run = |from, to, part, slot, turn| {
            let own = [
                Some(from),
                Some(to),
                takes_part.then_some(part),
                takes_slot.then_some(slot),
                pipeline.then_some(turn),
            ];
            Stmt::Evaluate(Expr::call(&task, own.into_iter().flatten().chain(arguments.clone())))
        };
        let part_of = |start: &String| {
            word(start).binary(BinaryOp::Subtract, word(&first)).binary(BinaryOp::Divide, word(&chunk))
        };
        let (one, shared) = (Expr::number(1), word(&team).prefixed("&"));

        let lanes = it.marks.vectors.zip(self.lanes_for(it)).map(|(vectors, width)| vectors * width);
        let unit = Expr::number(lanes.or(it.marks.jam).unwrap_or(1) as i64 * it.range.step);
        let mut work = self.work(&it.work);
        for trips in self.outer_trips.clone() {
            work = work.binary(BinaryOp::Divide, self.affine(&Affine::greatest([trips, 1.into()])));
        }
        let length = word(&last).binary(BinaryOp::Subtract, word(&first)).binary(BinaryOp::Add, one.clone());

        // Equal chunks stay with the same thread, and its cache, each time that the loop runs.
        let uneven = is_uneven(it);
        let schedule = if pipeline {
            "monotonic: dynamic"
        } else if uneven {
            "dynamic"
        } else {
            "static"
        };
        let team_size = self.helper("team_size", [work.clone()]);
        let chunk_size = match it.marks.stretch {
            None if pipeline => {
                Expr::select(self.helper("chunk", [length, unit.clone(), work]), unit, Expr::number(0))
            }
            None => self.helper("chunk", [length, unit, work]),
            Some(_) if !uneven => self.helper("even_share", [length, work]),
            Some(longest) => self.helper("uneven_share", [length, Expr::number(longest), work]),
        };

        let end = word(&start).binary(BinaryOp::Add, word(&chunk)).binary(BinaryOp::Subtract, one);
        let turn = word(&passed).binary(BinaryOp::Add, part_of(&start));
        let chunks = Stmt::For {
            counter: start.clone(),
            start: Some(word(&first)),
            condition: word(&start).binary(BinaryOp::AtMost, word(&last)),
            step: word(&chunk),
            body: [run(
                word(&start),
                self.helper("min", [end, word(&last)]),
                part_of(&start),
                Expr::Word(format!("{own}.slot")),
                turn.clone(),
            )]
            .into_iter()
            .chain(pipeline.then(|| Stmt::Evaluate(self.helper("pipeline_leave", [turn]))))
            .collect(),
            pragma: Some(format!("omp for schedule({schedule}) nowait")),
        };
        let mut in_team = vec![
            Stmt::define(self.support.name("team"), &team, self.helper("team_begin", [])),
            Stmt::Pragma(format!("omp parallel num_threads({team_size})")),
            Stmt::Block(vec![
                Stmt::define(self.support.name("team"), &own, self.helper("team_join", [shared.clone()])),
                chunks,
                Stmt::Evaluate(self.helper("team_leave", [shared.clone(), word(&own)])),
            ]),
            Stmt::Evaluate(self.helper("team_end", [shared])),
        ];
        if pipeline {
            let marks = Variable { extents: vec![MAX_TASKS + 1], ..Variable::new("long", &passed) };
            let begin = self.helper("pipeline_begin", [word(&passed), part_of(&last)]);
            in_team.splice(0..0, [Stmt::Declare(marks, None), Stmt::Evaluate(begin)]);
        }
        out.extend([
            Stmt::define("const long", &first, self.affine(&it.range.first)),
            Stmt::define("const long", &last, self.affine(&it.range.last)),
            Stmt::define("const long", &chunk, chunk_size),
            Stmt::If(
                word(&chunk),
                in_team,
                vec![run(word(&first), word(&last), Expr::number(0), Expr::number(0), Expr::number(0))],
            ),
        ]);
        if takes_part {
            // In order, whichever threads ran them.
            let (counter, body) = (self.var_name(part), self.block(&partials.fold(self), &Frame::default()));
            let condition = word(&counter)
                .binary(BinaryOp::AtMost, Expr::select(word(&chunk), part_of(&last), Expr::number(0)));
            out.push(Stmt::For {
                counter,
                start: Some(Expr::number(0)),
                condition,
                step: Expr::number(1),
                body,
                pragma: None,
            });
        }
        self.guarded(&if takes_part { it.range.is_entered() } else { Condition::TRUE }, out)
    }

    /// The body of a pipelined loop, between waiting for its turn and passing that on.
    pub fn in_turn(&mut self, it: &Loop, body: Vec<Stmt>) -> Vec<Stmt> {
        let Some(turn) = self.turn.clone().filter(|_| it.marks.pipelined) else { return body };
        let arguments = [Expr::Word(turn), Expr::Word(self.var_name(it.counter))];
        let [wait, pass] = ["pipeline_wait", "pipeline_pass"]
            .map(|name| vec![Stmt::Evaluate(self.helper(name, arguments.clone()))]);
        [wait, body, pass].concat()
    }

    /// Defines the function that runs a stretch of the loop, and leaves its sums in element `part` of `results`.
    fn task(&mut self, it: &Loop, part: VarId, results: &Partials) -> Task {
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
        let turn = is_pipeline(it).then(|| Variable::new("long *", &own[4]));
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
            parameters.iter().filter(|parameter| is_pipeline(it) && parameter.ty.contains("restrict"));
        body.splice(0..0, restricted.map(|it| Stmt::Evaluate(self.helper("expose", [Expr::word(&it.name)]))));
        let name = format!("{}_task{}", self.name, self.functions.len() + 1);
        let comment = format!("One thread's part of the loop over {}.", self.nest.vars[it.counter].name);
        let head = self.head_for(&code);
        self.functions.push(Function { comment, head, name: name.clone(), parameters, body });
        Task { name, arguments, takes_part, takes_slot }
    }
}

fn is_pipeline(it: &Loop) -> bool {
    Code::loops(&it.body).any(|inner| inner.marks.pipelined)
}

/// Whether iterations may differ in their work. Where a loop over stretches is even, its code runs alike however
/// it is cut, and so the cut may follow the number of threads.
fn is_uneven(it: &Loop) -> bool {
    let Some(end) = it.stretch_end else { return it.body.iter().any(|code| code.is_steered_by(it.counter)) };
    Code::walk(&it.body).any(|code| match code {
        Code::Loop(inner) => {
            let spans_it = inner.range.first.mentions(it.counter) && inner.range.last.mentions(end);
            let follows_it = inner.range.mentions(it.counter) || inner.range.mentions(end);
            follows_it && (inner.marks.is_blocked() || !spans_it)
        }
        Code::If(condition, _) => condition.mentions(it.counter) || condition.mentions(end),
        _ => false,
    })
}
