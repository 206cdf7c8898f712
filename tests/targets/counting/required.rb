88.times { Workload::Plain.new } # @required
