//! Parallel loops: cuts them into chunks, and deals those out to a team of OpenMP threads.

use super::emitter::Emitter;
use super::frame::Frame;
use super::task::{Call, Task};
use crate::ir::{Affine, BinaryOp, Condition};
use crate::lower::{Code, Loop};
use crate::polyhedra::Range;
use crate::target::c::{Expr, Stmt, Variable};

/// The most chunks that `lw_chunk` makes.
const MAX_TASKS: i64 = 512;

/// The variables that say how a loop is cut. A `chunk` of 0 leaves it whole.
struct Cut {
    first: Expr,
    last: Expr,
    chunk: Expr,
}

impl Cut {
    fn part_of(&self, value: &Expr) -> Expr {
        value
            .clone()
            .binary(BinaryOp::Subtract, self.first.clone())
            .binary(BinaryOp::Divide, self.chunk.clone())
    }
}

impl Emitter<'_> {
    pub fn parallel_loop(&mut self, it: &Loop) -> Vec<Stmt> {
        if !it.leads_pipeline() {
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
        let task = self.task(it, part, &partials);

        let mut work = self.work(&it.work);
        for trips in self.outer_trips.clone() {
            work = work.binary(BinaryOp::Divide, self.affine(&Affine::greatest([trips, 1.into()])));
        }
        let cut = self.cut(it, &work, &mut out);
        let whole = task.run([cut.first.clone(), cut.last.clone()], Call::alone());
        out.push(Stmt::If(cut.chunk.clone(), self.in_team(it, &task, &cut, work), vec![whole]));
        if !task.takes_part {
            return vec![Stmt::Block(out)];
        }

        // In order, whichever threads ran them.
        let (counter, body) = (self.var_name(part), self.block(&partials.fold(self), &Frame::default()));
        let last_part = Expr::select(cut.chunk.clone(), cut.part_of(&cut.last), Expr::number(0));
        let condition = Expr::word(&counter).binary(BinaryOp::AtMost, last_part);
        out.push(Stmt::For {
            counter,
            start: Some(Expr::number(0)),
            condition,
            step: Expr::number(1),
            body,
            pragma: None,
        });
        self.guarded(&it.range.is_entered(), out)
    }

    fn cut(&mut self, it: &Loop, work: &Expr, out: &mut Vec<Stmt>) -> Cut {
        let mut define = |this: &mut Self, wish: &str, value: Expr| {
            let name = this.fresh(wish);
            out.push(Stmt::define("const long", &name, value));
            Expr::Word(name)
        };
        let [first, last] = [&it.range.first, &it.range.last].map(|end| self.affine(end));
        let (first, last, work) = (define(self, "first", first), define(self, "last", last), work.clone());
        let length =
            last.clone().binary(BinaryOp::Subtract, first.clone()).binary(BinaryOp::Add, Expr::number(1));
        let lanes = it.marks.vectors.zip(self.lanes_for(it)).map(|(vectors, width)| vectors * width);
        let unit = Expr::number(lanes.or(it.marks.jam).unwrap_or(1) as i64 * it.range.step);
        let chunk = match it.marks.stretch {
            None if it.leads_pipeline() => {
                let work = Expr::select(self.condition(&has_stages(it)), work, Expr::number(0));
                Expr::select(self.helper("chunk", [length, unit.clone(), work]), unit, Expr::number(0))
            }
            None => self.helper("chunk", [length, unit, work]),
            Some(longest) if is_uneven(it) => {
                self.helper("uneven_share", [length, Expr::number(longest), work])
            }
            Some(_) => self.helper("even_share", [length, work]),
        };
        Cut { first, last, chunk: define(self, "chunk", chunk) }
    }

    fn in_team(&mut self, it: &Loop, task: &Task, cut: &Cut, work: Expr) -> Vec<Stmt> {
        let [counter, team, own, passed] = ["start", "team", "own", "passed"].map(|it| self.fresh(it));
        let (start, shared) = (Expr::word(&counter), Expr::word(&team).prefixed("&"));
        let end = start
            .clone()
            .binary(BinaryOp::Add, cut.chunk.clone())
            .binary(BinaryOp::Subtract, Expr::number(1));
        let turn = Expr::word(&passed).binary(BinaryOp::Add, cut.part_of(&start));
        let call =
            Call { part: cut.part_of(&start), slot: Expr::Word(format!("{own}.slot")), turn: turn.clone() };
        let mut body = vec![
            Stmt::Evaluate(self.helper("task_begin", [])),
            task.run([start.clone(), self.helper("min", [end, cut.last.clone()])], call),
            Stmt::Evaluate(self.helper("task_end", [shared.clone()])),
        ];

        let mut out = Vec::new();
        let schedule = if it.leads_pipeline() {
            out.push(Stmt::Declare(
                Variable { extents: vec![MAX_TASKS + 1], ..Variable::new("long", &passed) },
                None,
            ));
            out.push(Stmt::Evaluate(
                self.helper("pipeline_begin", [Expr::Word(passed), cut.part_of(&cut.last)]),
            ));
            body.push(Stmt::Evaluate(self.helper("pipeline_leave", [turn])));
            "monotonic: dynamic"
        } else if is_uneven(it) {
            "dynamic"
        } else {
            // Equal chunks stay with the same thread, and its cache, each time that the loop runs.
            "static"
        };
        let chunks = Stmt::For {
            counter,
            start: Some(cut.first.clone()),
            condition: start.binary(BinaryOp::AtMost, cut.last.clone()),
            step: cut.chunk.clone(),
            body,
            pragma: Some(format!("omp for schedule({schedule}) nowait")),
        };
        out.extend([
            Stmt::define(self.support.name("team"), &team, self.helper("team_begin", [])),
            Stmt::Pragma(format!("omp parallel num_threads({})", self.helper("team_size", [work]))),
            Stmt::Block(vec![
                Stmt::define(self.support.name("team"), &own, self.helper("team_join", [shared.clone()])),
                chunks,
                Stmt::Evaluate(self.helper("team_leave", [shared.clone(), Expr::Word(own)])),
            ]),
            Stmt::Evaluate(self.helper("team_end", [shared])),
        ]);
        out
    }
}

/// Whether the middle row of a pipeline has more than one tile. If not, the threads would only wait for one another.
fn has_stages(rows: &Loop) -> Condition {
    // The ends of a partition's block are not known before the row runs.
    if Code::walk(&rows.body).any(|code| matches!(code, Code::Let(..))) {
        return Condition::TRUE;
    }
    let middle = (rows.range.first.clone() + &rows.range.last).floor(2);
    let stages = Code::loops(&rows.body).filter(|inner| inner.marks.pipelined);
    // A narrow band often straddles two.
    let has_room = |it: &Loop| {
        let spare = i64::from(it.range.first.mentions(rows.counter) && it.range.last.mentions(rows.counter));
        Condition::less(it.range.first.clone() + spare, &it.range.last)
    };
    Condition::any(stages.map(has_room)).replace(rows.counter, &middle)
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
