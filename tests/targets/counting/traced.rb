# Runs the workload under ObjectSpace's tracing, and dumps what that saw to ARGV[0].
require 'objspace'
require_relative 'measured'
require_relative 'workload'

GC.disable
measured { ObjectSpace.trace_object_allocations { Workload.run } }
File.open(ARGV[0], 'w') { |file| ObjectSpace.dump_all(output: file) }
