//! Where private arrays live: the small ones on the stack, and the others in one block that the guard allocates.

use std::collections::BTreeMap;

use ir::{Affine, ArrayId, BinaryOp};
use itertools::Itertools;
use machine::Cpu;
use opt::lower::{Buffer, Code, Program};

use super::emitter::Emitter;
use crate::c::{Expr, Stmt, Variable};

/// For all arrays of a nest together. The original may run on a stack of 16 KiB.
const STACK_BYTES: i64 = 4096;

#[derive(Default)]
pub struct Scratch {
    pub slabs: BTreeMap<ArrayId, Slab>,
    /// The variable that says for how many threads there is memory, if there are slabs.
    pub threads: Option<String>,
}

/// The part of the block that holds one private array.
#[derive(Clone)]
pub struct Slab {
    pub memory: String,
    /// The variable that holds the bytes of one thread's share.
    pub share: String,
    /// The most iterations that use it together.
    pub copies: i64,
    pub for_each_thread: bool,
}

/// The code around a run of the nest. `found` allocates, and tells whether that worked.
pub struct Allocation {
    pub before: Vec<Stmt>,
    pub found: Expr,
    pub slabs: Vec<Stmt>,
    pub after: Stmt,
}

/// The program's buffers, with the largest moved off the stack until the rest fit. Each lane and jammed row has a copy.
pub fn within_stack(program: &Program, cpu: &Cpu) -> BTreeMap<ArrayId, Buffer> {
    let mut copies = BTreeMap::from_iter(program.locals.iter().map(|&array| (array, (1, None))));
    count_copies(&program.body, (1, None), &mut copies);
    let mut buffers = program.buffers.clone();
    let bytes = |(array, (rows, vectors)): (ArrayId, Copies)| {
        let extents = &buffers.get(&array).filter(|it| !it.on_heap && !it.extents.is_empty())?.extents;
        let element =
            vectors.map_or(program.nest.arrays[array].element.bytes.into(), |it| it * cpu.vector_bytes);
        let elements: i64 = extents.iter().filter_map(Affine::as_constant).map(|it| it.max(1)).product();
        Some((elements * (rows * element) as i64, array))
    };
    let mut total = 0;
    for (bytes, array) in copies.into_iter().filter_map(bytes).sorted() {
        total += bytes;
        buffers.entry(array).and_modify(|buffer| buffer.on_heap = total > STACK_BYTES);
    }
    buffers
}

/// The jammed rows, and the vectors if there are lanes.
type Copies = (usize, Option<usize>);

fn count_copies(block: &[Code], (rows, vectors): Copies, found: &mut BTreeMap<ArrayId, Copies>) {
    for code in block {
        let inside = match code {
            Code::Loop(it) => (it.marks.jam.unwrap_or(rows), it.marks.vectors.or(vectors)),
            _ => (rows, vectors),
        };
        if let Code::Scope { locals, .. } = code {
            locals.iter().for_each(|&array| {
                _ = found.entry(array).and_modify(|it| *it = inside.max(*it)).or_insert(inside)
            });
        }
        count_copies(code.body(), inside, found);
    }
}

impl Emitter<'_> {
    /// Names the memory of the private arrays that are too large for the stack.
    pub fn scratch_variables(&mut self) -> Vec<Variable> {
        let mut variables = Vec::new();
        for id in self.buffers.iter().filter(|(_, buffer)| buffer.on_heap).map(|(&id, _)| id).collect_vec() {
            let [memory, share] =
                ["memory", "share"].map(|part| self.fresh(&format!("{}_{part}", self.nest.arrays[id].name)));
            variables.extend([Variable::new("char *", &memory), Variable::new("long", &share)]);
            self.scratch.slabs.insert(id, Slab { memory, share, copies: 1, for_each_thread: false });
        }
        self.scratch.threads = (!variables.is_empty()).then(|| self.fresh("threads"));
        variables.extend(self.scratch.threads.iter().map(|name| Variable::new("long", name)));
        variables
    }

    /// The bytes that the guard's lists, or the scratch memory, may take.
    pub fn budget(&mut self) -> Expr {
        let touched = self.work(&self.program.data);
        self.helper("budget", [touched])
    }

    /// None if the nest needs no scratch memory.
    pub fn allocation(&mut self) -> Option<Allocation> {
        let (threads, block) = (self.scratch.threads.clone()?, self.fresh("scratch"));
        let mut before = vec![Stmt::Declare(Variable::new(self.support.name("scratch"), &block), None)];
        let mut slabs = vec![Stmt::define("const long", &threads, Expr::Word(format!("{block}.threads")))];
        let (mut next, mut totals) = (Expr::Word(format!("{block}.memory")), [vec![], vec![]]);
        for (array, slab) in self.scratch.slabs.clone() {
            let element = i64::from(self.nest.arrays[array].element.bytes);
            let bytes = self.repeated(element * slab.copies, &self.buffers[&array].extents.clone());
            before.push(Stmt::define("const long", &slab.share, self.helper("padded", [bytes])));
            slabs.push(Stmt::define("char *", &slab.memory, next));
            let share = Expr::word(&slab.share);
            totals[usize::from(slab.for_each_thread)].push(share.clone());
            let whole = if slab.for_each_thread {
                share.binary(BinaryOp::Multiply, Expr::word(&threads))
            } else {
                share
            };
            next = Expr::Word(slab.memory).binary(BinaryOp::Add, whole);
        }
        let wanted = match totals[1][..] {
            [] => Expr::Word(self.support.name("most_threads")),
            _ => self.helper("threads", []),
        };
        let [common, each] = totals.map(|shares| Expr::join(BinaryOp::Add, shares));
        let (block, budget) = (Expr::Word(block).prefixed("&"), self.budget());
        let found = self.helper("scratch_begin", [block.clone(), common, each, wanted, budget]);
        Some(Allocation { before, found, slabs, after: Stmt::Evaluate(self.helper("scratch_end", [block])) })
    }
}
