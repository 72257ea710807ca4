"""What the build and the generator are told of operators."""
