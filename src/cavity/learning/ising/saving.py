from cavity.learning.saving import write_fit as write_fit
