//! The typed operations of the vector IR.

use ir::{Access, Affine, BinaryOp, Condition, Expr, MathFunction, Type, UnaryOp, VarId};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ty {
    /// Of an operation that is done for its effect.
    Void,
    Scalar(Type),
    Pointer(Type),
    Vector(Type, usize),
    /// A truth for each lane, held as -1 or 0 in so many bytes. Until legalization the bytes need not suit its use.
    Mask(u8, usize),
}

#[derive(Debug, Clone)]
pub struct Value {
    pub op: Op,
    pub ty: Ty,
    pub operands: Vec<Value>,
    /// The active lanes. The others touch no memory and make no call, and a load gives zero in them.
    pub mask: Option<Box<Value>>,
}

/// Each with its operands. Those marked † are expanded by legalization, in part or whole.
#[derive(Debug, Clone, PartialEq)]
pub enum Op {
    /// It reads one lane of a vector variable by one more subscript.
    Scalar(Expr),
    /// A whole vector or mask variable.
    Read(Access),
    Address(Access),
    Null,

    Unary(UnaryOp),
    /// `left, right`, lane by lane. A scalar on the right stands for all lanes.
    Binary(BinaryOp),
    /// † `arguments…`, lane by lane.
    Call(MathFunction),
    /// † To another element type, as C converts.
    Convert,
    /// The same, where the host finds better instructions for a conversion of each element.
    ConvertEach,
    /// The same bits in another type.
    Bitcast,
    /// `test, then, otherwise`, all scalars. Only the arm that it takes is evaluated.
    Choose,
    /// `active, others`, under a mask.
    Select,
    /// Zero in the lanes outside its mask.
    Keep,
    /// In the lanes outside its mask, the value of one inside it.
    Fill,
    /// `a > b ? a : b`.
    Greater,
    /// `a < b ? a : b`.
    Lesser,
    /// A square root that leaves `errno` alone.
    Root,
    /// Its operand, hidden from the host's optimizer.
    Opaque,

    /// One scalar in all lanes.
    Splat,
    /// One scalar for each lane.
    Build,
    /// 0, 1, 2 and so on.
    Lanes,
    /// `count`: the mask of that many lanes.
    First,
    Extract(usize),
    /// `sources…`, one or two. For each lane it has a source, and the lane to take from that.
    Shuffle(Vec<(usize, usize)>),
    Reversed,
    Any,
    All,
    Count,
    PrefixSums,
    /// The last lane in all lanes.
    LastLane,
    /// `given, values, carried`: in each lane the last of the values so far that was given, or else `carried`.
    Latest,
    /// `carried, values`: the values one lane up, after the first lane of `carried`.
    ShiftedIn,

    /// † `lowest`: elements that lie this stride apart from one lane to the next.
    Load(i64),
    /// `address, count`: the lanes past the count repeat the last element.
    LoadPart,
    /// `address`: an aligned block, which may reach past the end of its array.
    LoadBlock,
    /// † `addresses…`.
    Gather,
    /// `address`: neighbouring elements, into the active lanes.
    Unpack,
    /// † `lowest, value`, at a stride of 1 or -1.
    Store(i64),
    /// `address, value`: a loop's last vector.
    StorePart,
    /// † `address, values…`: the first lane of each, then the second of each, and so on.
    StoreInterleaved,
    /// † `value, addresses…`, in the order of the lanes.
    Scatter,
    /// `address, value`: the active lanes, to neighbouring elements.
    Pack,
    /// `address`: the cache line so many bytes past it.
    Prefetch(usize),

    Runtime(Runtime),
}

/// The scalar services of the run-time library.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Runtime {
    /// `operations, trips`: an estimate of their product.
    Work,
    /// `length, unit, work, most`: how far each chunk advances a parallel loop, or 0 if threads would not pay.
    Chunk,
    /// `length, work, most`: the same, with one chunk for each thread.
    EvenShare,
    /// `length, longest, work, most`: the same, for iterations that differ in their work.
    UnevenShare,
    /// `column`: waits until the row before has passed it, and tells whether to stop.
    PipelineWait,
    PipelinePass,
    /// `stamp…`: takes what a call has left in `errno`, if no call that was later in the original has left anything.
    NoteErrno,
    /// `address, stride in bytes, lanes`: the iterations until an aligned block begins.
    StepsToBlock,
    /// Does nothing, but the host must assume that it touches memory.
    HasEffects,
}

impl Ty {
    pub fn element(self) -> Type {
        match self {
            Self::Scalar(element) | Self::Pointer(element) | Self::Vector(element, _) => element,
            Self::Mask(bytes, _) => Type::signed(bytes),
            Self::Void => Type::BOOL,
        }
    }

    pub fn lanes(self) -> Option<usize> {
        if let Self::Vector(_, lanes) | Self::Mask(_, lanes) = self { Some(lanes) } else { None }
    }

    /// The same shape, with another element.
    pub fn with(self, element: Type) -> Self {
        match self {
            Self::Vector(_, lanes) => Self::Vector(element, lanes),
            Self::Mask(_, lanes) => Self::Mask(element.bytes, lanes),
            _ => Self::Scalar(element),
        }
    }

    /// The type of a comparison of two such values.
    pub fn truth(self) -> Self {
        self.lanes().map_or(Self::Scalar(Type::INT), |lanes| Self::Mask(self.element().bytes, lanes))
    }
}

impl Op {
    pub fn of(self, ty: Ty, operands: impl IntoIterator<Item = Value>) -> Value {
        Value { op: self, ty, operands: operands.into_iter().collect(), mask: None }
    }

    /// `prefix_sums` for `PrefixSums`. The dump and the run-time library both use these names.
    pub fn name(&self) -> String {
        let variant = match self {
            Self::Call(function) => return function.name.into(),
            Self::Runtime(service) => format!("{service:?}"),
            _ => format!("{self:?}"),
        };
        let letters = variant.chars().take_while(char::is_ascii_alphabetic);
        let words =
            letters.flat_map(|letter| letter.is_uppercase().then_some('_').into_iter().chain([letter]));
        words.skip(1).collect::<String>().to_lowercase()
    }
}

impl Runtime {
    pub fn of(self, operands: impl IntoIterator<Item = Value>) -> Value {
        let is_void = matches!(self, Self::PipelinePass | Self::NoteErrno | Self::HasEffects);
        Op::Runtime(self).of(if is_void { Ty::Void } else { Ty::Scalar(Type::LONG) }, operands)
    }
}

impl Value {
    /// Of a value that is no more than a scalar expression, as all of a GPU's are.
    pub fn expr(&self) -> &Expr {
        let Op::Scalar(expr) = &self.op else { unreachable!("{self:?} is no expression") };
        expr
    }

    /// An operation on it that keeps its type.
    pub fn then(self, op: Op) -> Self {
        op.of(self.ty, [self])
    }

    pub fn under(self, mask: Option<&Self>) -> Self {
        Self { mask: mask.cloned().map(Box::new), ..self }
    }

    pub fn binary(self, op: BinaryOp, right: impl Into<Self>) -> Self {
        Op::Binary(op).of(if op.is_test() { self.ty.truth() } else { self.ty }, [self, right.into()])
    }

    pub fn convert(self, element: Type) -> Self {
        if self.ty.with(element) == self.ty { self } else { Op::Convert.of(self.ty.with(element), [self]) }
    }

    /// Of a mask: `active` in its lanes, and `others` in the rest.
    pub fn select(&self, active: Self, others: Self) -> Self {
        Op::Select.of(active.ty, [active, others]).under(Some(self))
    }

    /// This scalar or pointer where `test` holds, and else zero.
    pub fn only_if(self, test: Self) -> Self {
        let zero = match self.ty {
            Ty::Pointer(_) => Op::Null.of(self.ty, []),
            ty => Expr::number(0, ty.element()).into(),
        };
        Op::Choose.of(self.ty, [test, self, zero])
    }

    pub fn any(&self) -> Self {
        Op::Any.of(Ty::Scalar(Type::INT), [self.clone()])
    }

    /// Of a pointer.
    pub fn advanced(self, elements: i64) -> Self {
        match elements {
            0 => self,
            _ => self.binary(if elements > 0 { BinaryOp::Add } else { BinaryOp::Subtract }, elements.abs()),
        }
    }

    /// This value and all inside it.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        ir::preorder(std::slice::from_ref(self), |value| value.operands.iter().chain(value.mask.as_deref()))
    }
}

impl From<Expr> for Value {
    fn from(expr: Expr) -> Self {
        let ty = Ty::Scalar(expr.ty);
        Op::Scalar(expr).of(ty, [])
    }
}

impl From<Condition> for Value {
    fn from(condition: Condition) -> Self {
        Expr::test(condition).into()
    }
}

macro_rules! from_index {
    ($($index:ty),*) => {$(
        impl From<$index> for Value {
            fn from(index: $index) -> Self {
                Expr::index(index).into()
            }
        }
    )*};
}
from_index!(Affine, &Affine, VarId, i64);
