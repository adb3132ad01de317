"""The route to Google's Gemini API."""
