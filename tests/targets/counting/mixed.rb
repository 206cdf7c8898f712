require File.expand_path('measured.rb', File.dirname(__FILE__))
require File.expand_path('workload.rb', File.dirname(__FILE__))

measured { Workload.run }
