//! The trait through which a program's own types are outputs.

#[cfg(feature = "tuning")]
use crate::backend::Part;
use crate::backend::{Output, Region, Transfers, Values};
use crate::element::{Element, Layout};
use crate::error::{Cause, Error, Result, with_sources};
use std::any::{Any, TypeId, type_name};
use std::fmt;
use std::panic::{self, AssertUnwindSafe};

/// A type of the program's own that [`Tuner::tune`](crate::Tuner::tune) takes as an output.
///
/// `D` is the tuner's device type. Implement one of two pairs of methods.
///
/// A type that holds a binding's buffer or a `Vec` lends it, with `storage` and `storage_mut`.
/// ktune then restores and compares it where it is, and gives it guard zones.
///
/// ```
/// use ktune::{Host, Storage};
///
/// struct Matrix {
///     data: Vec<f32>,
///     columns: usize,
/// }
///
/// impl ktune::Tensor<Host> for Matrix {
///     type Values = Vec<f32>;
///
///     fn storage(&self) -> Option<&dyn Storage<Host>> {
///         Some(&self.data)
///     }
///
///     fn storage_mut(&mut self) -> Option<&mut dyn Storage<Host>> {
///         Some(&mut self.data)
///     }
/// }
///
/// # ktune::__private::run_workload::<Host>(&[], &|_| Ok(1.0), &|t, _| {
/// let mut matrix = Matrix { data: vec![0.0; 4], columns: 2 };
/// t.tune(&mut matrix, |matrix| matrix.data[..matrix.columns].fill(1.0))?;
/// assert_eq!(t.download(&matrix)?, [1.0, 1.0, 0.0, 0.0]);
/// # Ok(())
/// # });
/// ```
///
/// Any other type copies its values, with `download` and `upload`. A type of another crate goes in
/// a struct of your own, as Rust's orphan rule demands.
///
/// ```
/// # mod library {
/// #     pub struct Array(std::sync::Arc<[f32]>);
/// #     impl Array {
/// #         pub fn new(values: &[f32]) -> std::io::Result<Self> { Ok(Self(values.into())) }
/// #         pub fn to_vec(&self) -> std::io::Result<Vec<f32>> { Ok(self.0.to_vec()) }
/// #     }
/// # }
/// use std::error::Error;
///
/// struct Out(library::Array);
///
/// impl ktune::Tensor<ktune::Host> for Out {
///     type Values = Vec<f32>;
///
///     fn download(&self) -> Result<Vec<f32>, Box<dyn Error>> {
///         Ok(self.0.to_vec()?)
///     }
///
///     fn upload(&mut self, values: Vec<f32>) -> Result<(), Box<dyn Error>> {
///         self.0 = library::Array::new(&values)?;
///         Ok(())
///     }
/// }
///
/// # ktune::__private::run_workload::<ktune::Host>(&[], &|_| Ok(1.0), &|t, _| {
/// let mut out = Out(library::Array::new(&[])?);
/// t.outputs(&mut out).expected(vec![1.0]).tune(|out| {
///     out.0 = library::Array::new(&[1.0])?;
///     Ok(())
/// })
/// # });
/// ```
///
/// No method is called while a candidate is timed. An error or a panic in one ends the run.
#[diagnostic::on_unimplemented(
    message = "ktune cannot read or restore a `{Self}`",
    note = "use a buffer, a `Vec`, a slice or a number, or implement `ktune::Tensor<{D}>`"
)]
pub trait Tensor<D>: 'static {
    /// Its contents on the host: a `Vec` of [elements](trait@Element), or a single one.
    type Values: Values;

    /// The buffer or `Vec` that holds its elements, or their bytes.
    fn storage(&self) -> Option<&dyn Storage<D>> {
        None
    }

    /// The same as [`storage`](Self::storage) gives. For some launches, ktune puts a copy in its
    /// place.
    fn storage_mut(&mut self) -> Option<&mut dyn Storage<D>> {
        None
    }

    /// Copies its values to the host.
    fn download(&self) -> Result<Self::Values, Box<dyn std::error::Error>> {
        Err(Box::new(NotImplemented))
    }

    /// Gives it these values, in place or in new memory.
    ///
    /// If the tuned call changes its length, they may be as many as it had before the call, or as
    /// it has after. A type that lends its storage is asked only for such a change of length.
    fn upload(&mut self, values: Self::Values) -> Result<(), Box<dyn std::error::Error>> {
        drop(values);
        Err(Box::new(NotImplemented))
    }

    #[doc(hidden)]
    const FORM: Form<Self> = Form::Program;
}

/// Tells the implementations of [`Tensor`] in this crate from those of a program.
pub enum Form<T: ?Sized> {
    Program,
    /// It is its own storage, so nothing else records its length.
    Bare,
    /// It is a slice. The function makes one from an address and a number of elements.
    Slice(fn(*mut u8, usize) -> *mut T),
}

/// What a [`Tensor`] can lend: a buffer of the device `D`, a `Vec`, a boxed slice or an array. It
/// is sealed.
#[diagnostic::on_unimplemented(
    message = "a tensor cannot lend a `{Self}`",
    note = "lend a buffer of `{D}` or a `Vec`, or else implement `download` and `upload`"
)]
pub trait Storage<D>: ErasedOutput<D> {}

/// An [`Output`] with its type erased.
pub trait ErasedOutput<D> {
    /// The type of its elements, and that type's name.
    fn element_type(&self) -> (TypeId, &'static str);
    fn device_region(&self) -> Result<Option<Region>>;
    fn is_for_reading_back(&self) -> bool;
    fn read_bytes(&self, ops: &dyn Transfers, into: &mut Vec<u8>) -> Result;
    #[cfg(feature = "adapt")]
    fn replace_host_bytes(&mut self, bytes: &[u8]);
    #[cfg(feature = "tuning")]
    fn as_part(&self) -> &dyn Part<D>;
    #[cfg(feature = "tuning")]
    fn as_part_mut(&mut self) -> &mut dyn Part<D>;
}

#[diagnostic::do_not_recommend]
impl<D, O: Output<D>> Storage<D> for O {}

impl<D, O: Output<D>> ErasedOutput<D> for O {
    fn element_type(&self) -> (TypeId, &'static str) {
        (TypeId::of::<O::Element>(), type_name::<O::Element>())
    }

    fn device_region(&self) -> Result<Option<Region>> {
        self.region()
    }

    fn is_for_reading_back(&self) -> bool {
        Output::is_for_reading_back(self)
    }

    fn read_bytes(&self, ops: &dyn Transfers, into: &mut Vec<u8>) -> Result {
        self.read(ops, into)
    }

    #[cfg(feature = "adapt")]
    fn replace_host_bytes(&mut self, bytes: &[u8]) {
        self.set_host_bytes(bytes);
    }

    #[cfg(feature = "tuning")]
    fn as_part(&self) -> &dyn Part<D> {
        self
    }

    #[cfg(feature = "tuning")]
    fn as_part_mut(&mut self) -> &mut dyn Part<D> {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<D, O: Output<D>> Tensor<D> for O {
    type Values = O::Values;

    fn storage(&self) -> Option<&dyn Storage<D>> {
        Some(self)
    }

    fn storage_mut(&mut self) -> Option<&mut dyn Storage<D>> {
        Some(self)
    }

    const FORM: Form<Self> = Form::Bare;
}

#[diagnostic::do_not_recommend]
impl<D, T: Element> Tensor<D> for [T] {
    type Values = Vec<T>;

    fn download(&self) -> Result<Vec<T>, Box<dyn std::error::Error>> {
        Ok(self.to_vec())
    }

    fn upload(&mut self, values: Vec<T>) -> Result<(), Box<dyn std::error::Error>> {
        for (element, value) in self.iter_mut().zip(values) {
            *element = value;
        }
        Ok(())
    }

    const FORM: Form<Self> =
        Form::Slice(|start, len| std::ptr::slice_from_raw_parts_mut(start.cast(), len));
}

/// The error of a method that a tensor has left out.
#[derive(Debug)]
pub struct NotImplemented;

impl fmt::Display for NotImplemented {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "it is not implemented; implement both `storage` and `storage_mut`, or both \
             `download` and `upload`",
        )
    }
}

impl std::error::Error for NotImplemented {}

/// Runs a method of the program's tensor type `T`. No candidate is to blame if that fails.
pub fn call_method<T: ?Sized, R>(
    method: &str,
    call: impl FnOnce() -> Result<R, Box<dyn std::error::Error>>,
) -> Result<R> {
    let what_happened = match panic::catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => format!("failed: {}", with_sources(&*error)),
        Err(panic) => format!("panicked: {}", panic_message(&*panic)),
    };
    let name = type_name::<T>();
    let message = format!("`Tensor::{method}` of `{name}` {what_happened}");
    Err(Error::caused_by(Cause::Tensor, message))
}

/// The text of a panic that has been caught.
pub(super) fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or(panic.downcast_ref::<&str>().copied());
    message.unwrap_or("no message")
}

/// Returns the storage that `tensor` lends, if it lends any.
pub fn storage<D, T: Tensor<D> + ?Sized>(tensor: &T) -> Result<Option<&dyn Storage<D>>> {
    call_method::<T, _>("storage", || {
        let Some(storage) = tensor.storage() else {
            return Ok(None);
        };
        let (lent, name) = storage.element_type();
        let declared = TypeId::of::<<T::Values as Values>::Element>();
        if lent != declared && lent != TypeId::of::<u8>() {
            let values = type_name::<T::Values>();
            return Err(format!("its elements are `{name}`, but `Values` is `{values}`").into());
        }
        Ok(Some(storage))
    })
}

/// Returns the layout of the elements of a `T`.
pub fn layout<D, T: Tensor<D> + ?Sized>() -> Layout {
    Layout::of::<<T::Values as Values>::Element>()
}

/// Whether only the program's own `download` and `upload` reach the elements of `tensor`.
pub fn is_unreachable<D, T: Tensor<D> + ?Sized>(tensor: &T) -> Result<bool> {
    Ok(storage(tensor)?.is_none() && matches!(T::FORM, Form::Program))
}

/// Returns the device memory of `tensor`, if ktune can reach any.
pub fn region<D, T: Tensor<D> + ?Sized>(tensor: &T) -> Result<Option<Region>> {
    match storage(tensor)? {
        Some(storage) => storage.device_region(),
        None => Ok(None),
    }
}

/// Reads the contents of `tensor`, wherever it is.
pub fn read<D, T: Tensor<D> + ?Sized>(
    tensor: &T,
    ops: &dyn Transfers,
    into: &mut Vec<u8>,
) -> Result {
    let Some(storage) = storage(tensor)? else {
        ops.finish()?;
        *into = call_method::<T, _>("download", || tensor.download())?.encode();
        return Ok(());
    };
    storage.read_bytes(ops, into)?;
    call_method::<T, _>("storage", || Ok(T::Values::check_len(into.len())?))
}
