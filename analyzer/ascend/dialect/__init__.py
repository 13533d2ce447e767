"""What the vendor's compiler rejects, though the host's compiler accepts it. Rules and the verifier both ask here."""
