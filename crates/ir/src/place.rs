//! How the code around a nest reaches a value. Two places are the same object if they are equal.

use std::fmt;

use super::Type;

/// An object of the code around the nest, or a value that this code can compute from such objects.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    /// The front end gives different variables different names.
    Variable(String),
    Member(Box<Place>, String),
    /// Of an array.
    Element(Box<Place>, Index),
    /// What lies so many elements on from where a pointer points.
    Pointee(Box<Place>, Index),
    /// The length of an array in a dimension after the first.
    Length(Box<Place>, usize),
    /// The first pointer minus the second.
    Distance(Box<[Place; 2]>),
    /// One if a pointer is not null, else zero.
    IsSet(Box<Place>),
    /// One if a pointer holds the address of this function, else zero.
    PointsTo(Box<Place>, String),
    /// A pointer, as one to elements of this type.
    Cast(Box<Place>, Type),
    /// What the caller has laid out for the nest, where its language has no expression that C could read. The name is
    /// only for messages.
    Slot {
        name: String,
        key: u64,
    },
    /// A value that only an analysis has a name for. No code can read it.
    Unknown(String),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Index {
    Constant(i128),
    Value(Box<Place>),
}

/// The place that an input or an array comes from.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub place: Place,
    /// Whether a store through a pointer might change it.
    pub addressable: bool,
}

/// Something that the front end has worked out about a type, and that the host compiler must agree with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Layout {
    Size { of: Place, bytes: i64 },
    Offset { record: Place, member: String, bytes: i64 },
    Type { of: Place, ty: Type },
}

impl Place {
    pub fn member(self, name: impl Into<String>) -> Self {
        Self::Member(Box::new(self), name.into())
    }

    /// `self[index]`, where `self` is a pointer or else an array.
    pub fn subscripted(self, index: Index, is_pointer: bool) -> Self {
        if is_pointer { Self::Pointee(Box::new(self), index) } else { Self::Element(Box::new(self), index) }
    }

    /// The places that it is reached through or computed from.
    pub fn operands(&self) -> Vec<&Self> {
        match self {
            Self::Variable(_) | Self::Slot { .. } | Self::Unknown(_) => vec![],
            Self::Element(base, Index::Value(index)) | Self::Pointee(base, Index::Value(index)) => {
                vec![base, index]
            }
            Self::Distance(ends) => ends.iter().collect(),
            Self::Member(base, _)
            | Self::Element(base, _)
            | Self::Pointee(base, _)
            | Self::Length(base, _)
            | Self::IsSet(base)
            | Self::PointsTo(base, _)
            | Self::Cast(base, _) => vec![base],
        }
    }

    /// The objects behind pointers that evaluating it reads. They need not exist unless the nest reads them too.
    pub fn pointees(&self) -> Vec<&Self> {
        let inner = self.operands().into_iter().flat_map(Self::pointees);
        match self {
            // The length is part of the type, so nothing is read.
            Self::Length(..) => vec![],
            Self::Pointee(..) => inner.chain([self]).collect(),
            _ => inner.collect(),
        }
    }

    pub fn is_behind_pointer(&self) -> bool {
        !self.pointees().is_empty()
    }

    /// The caller's variable that points to a slot.
    pub fn slot_pointer(&self) -> Option<String> {
        if let Self::Slot { key, .. } = self { Some(format!("slot_{key:x}")) } else { None }
    }

    /// The variable that it starts from.
    pub fn root(&self) -> &Self {
        self.operands().first().map_or(self, |base| base.root())
    }
}

impl Origin {
    /// Of a value that nothing can store to.
    pub fn value(place: Place) -> Self {
        Self { place, addressable: false }
    }
}

/// As a user of C would write it.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(name) | Self::Slot { name, .. } | Self::Unknown(name) => f.write_str(name),
            Self::Pointee(slot, _) if slot.slot_pointer().is_some() => slot.fmt(f),
            Self::Member(record, name) => match &**record {
                Self::Pointee(pointer, Index::Constant(0)) => write!(f, "{pointer}->{name}"),
                _ => write!(f, "{record}.{name}"),
            },
            Self::Element(base, index) | Self::Pointee(base, index) => match index {
                Index::Constant(index) => write!(f, "{base}[{index}]"),
                Index::Value(index) => write!(f, "{base}[{index}]"),
            },
            Self::Length(array, dimension) => write!(f, "{array}_length{dimension}"),
            Self::Distance(ends) => write!(f, "({} - {})", ends[0], ends[1]),
            Self::IsSet(pointer) => write!(f, "({pointer} != 0)"),
            Self::PointsTo(pointer, function) => write!(f, "({pointer} == {function})"),
            Self::Cast(pointer, element) => write!(f, "((const {} *){pointer})", element.name),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.place.fmt(f)
    }
}
