//! What can go wrong, short of a bug.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An argument that the function cannot work with.
    #[error("{0}")]
    Argument(String),
    /// A file that is damaged or not of the expected format. The text names the file.
    #[error("{0}")]
    Format(String),
    #[error("the covariance is singular at point {point}")]
    Singular { point: usize },
    #[error("{points} points need one dense covariance matrix, and the limit is {limit}")]
    DenseTooLarge { points: usize, limit: usize },
    #[error("cancelled")]
    Cancelled,
}

/// An [`Error::Argument`] unless the condition holds.
pub fn require(condition: bool, message: &str) -> Result<()> {
    if condition {
        Ok(())
    } else {
        Err(Error::Argument(message.to_owned()))
    }
}
