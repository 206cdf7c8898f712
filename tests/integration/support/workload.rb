# What tests/targets/counting/workload.rb allocates.
module Workload
  WORKLOAD = 'counting/workload.rb'.freeze
  PLAIN = 'Workload::Plain'.freeze

  def assert_workload(report, ruby)
    expected = {
      string: { 'String' => 1001 }, array: { 'Array' => 1002 }, hash: { 'Hash' => 1003 },
      float: { 'Float' => 1004 }, bignum: { (ruby.series < 204 ? 'Bignum' : 'Integer') => 1005 },
      proc: { 'Proc' => 1006 }, data: { 'Time' => 1007 }, struct: { 'Workload::Point' => 1008 },
      object: { PLAIN => 1009 }, range: { 'Range' => 1010 }, typed_data: { 'Thread::Mutex' => 1011 },
      long_string: { 'String' => 1012 }, exception: { 'Workload::Failure' => 101 }, regexp: { 'Regexp' => 102 },
      match: { 'MatchData' => 103 }, module: { 'Module' => 12 }, fiber: { PLAIN => 104 },
      threads: { PLAIN => 2000, 'Thread' => 4 }
    }
    assert_sites expected, report, WORKLOAD
    assert_sites({ required: { PLAIN => 88 } }, report, 'counting/required.rb')
    assert_includes report['sites'].map { _1.values_at('file', 'line', 'class', 'allocated') },
                    ['evaluated.rb', 12, PLAIN, 77]
  end
end
