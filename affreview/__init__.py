"""Find the turns where a chatbot misread the person it was talking to."""
