//! A whole function as assembly for the vector machine.
//!
//! `function` goes through the C as it was written, and hands each optimized nest to `nest`. They make instructions on
//! virtual registers, which `order` arranges in convoys and `allocate` fits into the real ones.

mod addresses;
mod allocate;
mod code;
mod data;
mod distinct;
mod function;
mod lanes;
mod loops;
mod masks;
mod nest;
mod order;
mod parts;
mod print;
mod propagate;
mod scalar;
mod simd;
mod spill;
mod strips;
mod tidy;
mod transfers;
mod values;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use ir::{Access, ArrayId, Expr, Function, Nest, ObjectId, Position, VarId, walk};
use machine::vmips::{expanded, lacking};
use opt::lower::Program;
use opt::normalize::Requirements;
use sim::vmips::{Register, Settings};

use addresses::{Layout, Pointer};
use code::{Code, Label};
use data::Data;
pub use data::Image;

/// The parameter that the assembler gives the length of a vector register.
const MVL: &str = "mvl";
/// The label after all data, where arrays go whose sizes are known only at run time.
const HEAP: &str = "heap";

/// Which of the machine's instructions a loop that is marked for lanes is made of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Style {
    /// One element at a time.
    Scalar,
    /// Four doubles at a time.
    Simd,
    /// Up to MVL elements at a time.
    Vector,
}

/// Code that may run in place of one loop of the source, or of several side by side.
pub struct Replacement<'a> {
    pub span: Range<usize>,
    pub requirements: &'a Requirements,
    /// With the steps that gave it.
    pub planned: Option<(&'a Program, String)>,
    /// The nest without any step. Its pointers move with its loops, which those of the C as it was written do not.
    pub plain: Option<Program>,
}

/// The number and the text of the line that holds a position.
pub type Quote<'a> = &'a dyn Fn(Position) -> (u32, String);

pub struct Job<'a> {
    pub function: &'a Function,
    /// One for each of its objects.
    pub images: Vec<Image<'a>>,
    pub replacements: Vec<Replacement<'a>>,
    /// The name of the C file.
    pub file: &'a str,
    pub quote: Quote<'a>,
    pub style: Style,
    /// The instructions are ordered for these. They run rightly under any.
    pub settings: &'a Settings,
}

pub struct Assembly {
    pub text: String,
    pub labels: BTreeMap<ObjectId, String>,
    /// Where code is scalar although its steps say otherwise, and why.
    pub declined: Vec<(Position, String)>,
    /// Whether reals are added up or multiplied in another order than the source's.
    pub reorders: bool,
}

/// The first construct of a function that the machine has no instructions for, and what that is.
pub fn obstacle(function: &Function) -> Option<(String, Position)> {
    walk(&function.code.body).find_map(|node| {
        let too_large =
            node.inputs().into_iter().find_map(|input| input.check_size_spelled_out(&expanded).err());
        let lack = || node.inputs().into_iter().flat_map(Expr::parts).find_map(lacking);
        let why = too_large.map(|reason| reason.to_string()).or_else(lack)?;
        Some((why, node.at()?))
    })
}

/// The function has no [`obstacle`].
pub fn compile(job: &Job) -> Assembly {
    let mut emitter = Emitter {
        job,
        code: Code::default(),
        data: Data::new(job.function, &job.images),
        frame: Frame::new(&job.function.code),
        block_ends: BTreeMap::new(),
        declined: vec![],
        reorders: false,
        loops_in_lanes: 0,
    };
    emitter.function();
    let Emitter { mut code, mut data, declined, reorders, .. } = emitter;
    code.prune();
    code.propagate();
    code.prune();
    allocate::allocate(&mut code, &mut data);
    Assembly { text: print::print(job, &data, &code), labels: data.labels, declined, reorders }
}

struct Emitter<'a> {
    job: &'a Job<'a>,
    code: Code,
    data: Data,
    frame: Frame<'a>,
    /// Where each block that is open ends. The function's own has no label.
    block_ends: BTreeMap<Option<ir::Label>, Label>,
    declined: Vec<(Position, String)>,
    reorders: bool,
    loops_in_lanes: usize,
}

/// Where the variables and arrays of the function are, or those of one nest.
#[derive(Clone)]
struct Frame<'a> {
    nest: &'a Nest,
    vars: BTreeMap<VarId, Register>,
    /// Those that some instruction reads.
    used: BTreeSet<VarId>,
    /// Scalars, and the elements that a loop keeps in registers.
    homes: HashMap<Access, Register>,
    arrays: BTreeMap<ArrayId, Layout>,
    /// Those that the open loops move along.
    pointers: Vec<Pointer>,
}

impl<'a> Frame<'a> {
    fn new(nest: &'a Nest) -> Self {
        let (vars, used, homes, arrays) = Default::default();
        Self { nest, vars, used, homes, arrays, pointers: vec![] }
    }
}
