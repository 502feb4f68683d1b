"""What a step asks the model to do, and which changes to the text it permits."""
