require_relative '../config/boot'

3.times { OrdersController.new.index }
