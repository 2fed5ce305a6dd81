"""What people and the tests of plugins use, on top of the public interface."""
