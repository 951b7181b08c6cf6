fn main() -> ktune::Result {
    ktune::build::Kernels::new().compile()
}
